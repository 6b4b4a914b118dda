import java.util.concurrent.*;

/** A service with a pool and a lock. With an argument it keeps them busy. */
public class Service {
  static long total;

  public static void main(String[] arguments) throws Exception {
    ExecutorService pool = Executors.newFixedThreadPool(4);
    Callable<Long> add = () -> {
      synchronized (Service.class) {
        return total += new byte[4096].length;
      }
    };
    pool.submit(add).get();
    System.out.println("ready");
    while (arguments.length > 0) pool.invokeAll(java.util.Collections.nCopies(100, add));
    Thread.sleep(600_000);
  }
}
