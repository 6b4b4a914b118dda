// A service with a socket and a thread pool. With an argument it keeps them busy.
const hash = () => require('crypto').pbkdf2('a', 'b', 2000, 32, 'sha256', () => process.argv[2] && hash());
hash();
require('http').createServer((request, response) => response.end()).listen('service.sock', () => console.log('ready'));
