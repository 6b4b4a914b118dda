// The part of asio.hpp that names asio's types. asio.hpp includes this once for each kind of asio, inside a namespace
// in which `net` stands for that kind. So it has no include guard, and no includes. It defines
// POOLSTAT_ASIO_HAS_SLOTS first if that kind has cancellation slots.

class IoLoop final : public EventLoop {
 public:
  static std::unique_ptr<EventLoop> make() { return std::make_unique<IoLoop>(); }

  void run() override {
    const auto work = net::make_work_guard(context_.get_executor());
    context_.run();
  }
  void stop() override { context_.stop(); }
  void destroy_pending_handlers() override { context_.shut_down_services(); }
  [[nodiscard]] net::execution_context& context() { return context_; }

 private:
  struct IoContext : net::io_context {
    void shut_down_services() { shutdown(); }
  };
  IoContext context_;
};

// ---- The executor's properties ----

inline net::execution_context& query(const AsioExecutor& executor, net::execution::context_t /*property*/) {
  return static_cast<IoLoop&>(AsioAccess::event_loop(executor, IoLoop::make)).context();
}
inline net::execution::blocking_t query(const AsioExecutor& executor,
                                        net::execution::blocking_t /*property*/) noexcept {
  if (AsioAccess::never_blocks(executor)) return net::execution::blocking_t::never;
  return net::execution::blocking_t::possibly;
}
inline net::execution::outstanding_work_t query(const AsioExecutor& executor,
                                                net::execution::outstanding_work_t /*property*/) noexcept {
  if (AsioAccess::is_tracked(executor)) return net::execution::outstanding_work_t::tracked;
  return net::execution::outstanding_work_t::untracked;
}
inline AsioExecutor require(const AsioExecutor& executor, net::execution::blocking_t::never_t /*property*/) noexcept {
  return AsioAccess::with_never_blocking(executor, true);
}
inline AsioExecutor require(const AsioExecutor& executor,
                            net::execution::blocking_t::possibly_t /*property*/) noexcept {
  return AsioAccess::with_never_blocking(executor, false);
}
inline AsioExecutor require(const AsioExecutor& executor,
                            net::execution::outstanding_work_t::tracked_t /*property*/) noexcept {
  return AsioAccess::with_tracking(executor, true);
}
inline AsioExecutor require(const AsioExecutor& executor,
                            net::execution::outstanding_work_t::untracked_t /*property*/) noexcept {
  return AsioAccess::with_tracking(executor, false);
}

// ---- async_get ----

// Destroys the handlers of unfinished calls when their context shuts down, as asio does for its own operations.
template <class Service = net::execution_context::service>
class GetService final : public Service {
 public:
  explicit GetService(net::execution_context& context) : Service(context) {}

  static inline net::execution_context::id id;  // NOLINT(bugprone-throwing-static-initialization): it is empty
  const std::shared_ptr<PendingGets> pending = std::make_shared<PendingGets>();

 private:
  void shutdown() override { pending->abandon(); }
};

// False for the executors of use_future and of a plain callback, which run a handler wherever it is dispatched.
template <class HandlerExecutor>
concept HasOwnContext = requires(const HandlerExecutor& executor) {
  requires !std::is_same_v<decltype(net::query(executor, net::execution::context)), net::system_context&>;
};

template <class T, class Handler>
class GetOperation final : public PendingGet {
 public:
  GetOperation(Future<T> future, Handler handler)
      : PendingGet(FutureAccess::state_of(future)),
        work_(net::get_associated_executor(handler)),
        result_(std::move(future)),
        handler_(std::move(handler)) {}

  static void launch(Future<T> future, Handler handler) {
#ifdef POOLSTAT_ASIO_HAS_SLOTS
    if (auto slot = net::get_associated_cancellation_slot(handler); slot.is_connected()) {
      slot.assign([state = FutureAccess::state_of(future)](net::cancellation_type type) {
        // Total cancellation promises that nothing has happened, which cannot be said of a task.
        if (!(type & (net::cancellation_type::terminal | net::cancellation_type::partial))) return;
        StateRef(state)->cancel();  // a copy, because the completion may clear the slot
      });
    }
#endif
    std::shared_ptr<PendingGets> list;
    if constexpr (HasOwnContext<HandlerExecutor>) {
      net::execution_context& context = net::query(net::get_associated_executor(handler), net::execution::context);
      list = net::use_service<GetService<>>(context).pending;
    }
    start(std::make_unique<GetOperation>(std::move(future), std::move(handler)), list);
  }

 private:
  using HandlerExecutor = net::associated_executor_t<Handler>;

  void complete(bool is_inside_start) override {
    auto call = [future = std::move(result_), handler = std::move(handler_)]() mutable {
      detail::call_with_result(future, std::move(handler));
    };
    if (HasOwnContext<HandlerExecutor> || is_inside_start) {
      net::post(work_.get_executor(), std::move(call));
    } else {
      net::dispatch(work_.get_executor(), std::move(call));
    }
  }

  net::executor_work_guard<HandlerExecutor> work_;
  Future<T> result_;
  Handler handler_;
};

struct InitiateGet {
  template <class Handler, class T>
  void operator()(Handler&& handler, Future<T> future) const {
    GetOperation<T, std::decay_t<Handler>>::launch(std::move(future), std::forward<Handler>(handler));
  }
};

template <class T, class Token>
auto initiate_get(Future<T> future, Token&& token) {
  return net::async_initiate<Token, typename GetSignature<T>::Type>(InitiateGet{}, token, std::move(future));
}

#ifdef POOLSTAT_ASIO_HAS_SLOTS
// True if argument-dependent lookup leads from the token to this kind of asio.
template <class Token>
concept OwnToken = requires(const Token& token) {
  { get_associated_cancellation_slot(token) } -> std::convertible_to<net::cancellation_slot>;
};
#endif

#undef POOLSTAT_ASIO_HAS_SLOTS
