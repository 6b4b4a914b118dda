// What the manual's examples take for granted.
#pragma once

#include <httplib.h>
#include <oneapi/tbb/task_group.h>

#include <asio/bind_executor.hpp>
#include <asio/co_spawn.hpp>
#include <asio/detached.hpp>
#include <asio/io_context.hpp>
#include <asio/post.hpp>
#include <asio/steady_timer.hpp>
#include <asio/strand.hpp>
#include <poolstat/asio.hpp>
#include <poolstat/context.hpp>
#include <poolstat/coroutine.hpp>
#include <poolstat/durable.hpp>
#include <poolstat/probes.hpp>
#include <poolstat/serial_queue.hpp>
#include <poolstat/service.hpp>
#include <poolstat/task_group.hpp>

using namespace std::chrono_literals;

extern poolstat::Executor orders, mail, spare_pool, cpu, network;
extern poolstat::HoldCounter requests;
extern poolstat::JobQueue jobs;
extern poolstat::Lifecycle app;

extern httplib::Server server;
extern httplib::Request request;
extern httplib::Response response;
extern asio::io_context io;
extern tbb::task_group uploads;
extern std::ofstream database, journal;
extern std::string address;
extern int connection, listener;
extern char buffer[4096];

struct Image {};
extern std::vector<Image> images;

int cached_price();
std::string fetch_reply();
void shrink(Image& image);
void drop_connections();
void expire_carts();
void flush();
void index_next_batch();
void resize();
void send_mail();
void send_receipt(const std::string& order, const std::string& to);
void write_sales_report(std::optional<poolstat::StoredJob::Time> since);
