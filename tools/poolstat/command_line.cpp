#include "command_line.hpp"

#include <CLI/CLI.hpp>
#include <charconv>
#include <cstdlib>
#include <map>

#include "output.hpp"
#include "signal_names.hpp"

namespace poolstat::tool {
namespace {

using namespace std::chrono_literals;

model::Span parse_duration(const std::string& option, const std::string& text, std::chrono::hours longest = 24h) {
  static const std::map<std::string_view, double> seconds_in = {{"", 1},   {"ms", 0.001}, {"s", 1},
                                                                {"m", 60}, {"h", 3600},   {"d", 86400}};
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number, std::chars_format::fixed);
  const auto unit = seconds_in.find(end);
  if (error != std::errc{} || unit == seconds_in.end()) {
    throw CLI::ValidationError(option, "\"" + text + "\" is not a duration such as 500ms, 30s or 2m");
  }
  const std::chrono::duration<double> span(number * unit->second);
  if (!(span.count() >= 0.001) || span > longest) {
    throw CLI::ValidationError(option, "it must be from 1ms to " + std::to_string(longest.count()) + "h");
  }
  return std::chrono::round<model::Span>(span);
}

constexpr const char* or_a_selector = ", --name, --pidfile, --unit or --container";

// systemd runs ExecStop even after a service has ended by itself. It then leaves $MAINPID out, and sets these two.
bool service_has_ended() { return std::getenv("SERVICE_RESULT") != nullptr && std::getenv("EXIT_CODE") != nullptr; }

class Parser {
 public:
  Parser() {
    app_.set_version_flag("--version", "poolstat " POOLSTAT_VERSION);
    app_.require_subcommand(0, 1);
    app_.footer(
        "With no PID, lists the processes that use poolstat::executor.\n"
        "Exit status: 0 no error found, 1 an error finding, 2 wrong usage, 3 could not look or tell.");
    add_target(app_)->description("The process to give a verdict on, or one of its threads");
    app_.add_flag("--exiting", arguments_.exiting, "It has been asked to exit: follow the chain from its main thread");
    add_window(app_, "How long to watch it (1s, or longer for a loop with long steps)");
    add_no_values(app_);
    add_look_options(app_);
    add_report_options(app_);

    CLI::App& dump = add("stacks", stacks, "Every thread's stack, identical ones grouped, the most telling first");
    add_target(dump);
    add_look_options(dump);
    add_report_options(dump);

    CLI::App& ledger = add("check", check, "Check submitted = completed + active + queued; needs no ptrace");
    add_target(ledger);
    add_report_options(ledger);

    CLI::App& history = add("events", events, "The history of tasks, stop requests and pool states");
    history.add_option("PID|FILE", arguments_.subject, "A process, or a record file");
    add_selectors(history);
    CLI::Option* follow =
        history.add_flag("--follow", arguments_.follow, "Go on until the process ends; with --json, an event a line");
    add_json(history);
    history.add_option("--trace", arguments_.trace_to, "Write it to this file instead, for Perfetto")
        ->type_name("FILE")
        ->excludes(follow)
        ->excludes("--json");

    CLI::App& saved =
        add("report", report, "Read a report, snapshot, flight record or core; count a folder's by cause");
    saved.add_option("FILE|DIR", arguments_.subject, "- is a report or a snapshot on standard input")->required();
    saved.add_flag("--exiting", arguments_.exiting, "For a snapshot or a core: it had been asked to exit");
    saved.add_option("--exe", arguments_.capture.debug.program, "The program, if it is no longer where it ran")
        ->type_name("FILE")
        ->check(CLI::ExistingFile.description(""));
    add_duration(saved, "--deadline", arguments_.file_deadline, "How long reading one file may take (1m)");
    add_no_values(saved);
    add_debug_options(saved);
    add_report_options(saved);

    CLI::App& ending = add("stop", stop, "Send a signal, show progress, and report if the process does not end");
    add_target(ending);
    const auto take_signal = [this](const std::string& text) {
      const std::optional<int> signal = parse_signal(text);
      if (!signal)
        throw CLI::ValidationError("--signal", "\"" + text + "\" is not a signal such as QUIT, SIGINT or 15");
      arguments_.signal = *signal;
    };
    ending.add_option_function<std::string>("--signal", take_signal, "The signal to send (TERM)")->type_name("SIGNAL");
    ending.add_flag("--signal-all", arguments_.signals_all,
                    "Signal its descendants too, and follow with SIGCONT, as systemd does");
    add_time_limit(ending, "--max-grace", arguments_.max_grace,
                   "Wait past --grace while there is progress, up to this");
    ending.add_flag("--kill", arguments_.kill, "Kill it and its descendants after the report");
    add_ending_options(ending);

    CLI::App& wrapper = add("run", run, "Run the command after --; report on it and its children before killing them");
    add_time_limit(wrapper, "--timeout", arguments_.timeout, "Report and send SIGTERM after so long");
    add_time_limit(wrapper, "--idle-timeout", arguments_.idle_timeout,
                   "The same once it has printed nothing for so long");
    wrapper.add_option("--repeat", arguments_.repeat, "Run it this many times, and stop at the first hang")
        ->type_name("N")
        ->check(CLI::Range(1, 1'000'000'000).description(""));
    wrapper.add_option("--junit", arguments_.junit_to, "Write the result to this file as JUnit XML")->type_name("FILE");
    add_ending_options(wrapper);

#ifdef POOLSTAT_HAS_JOBS
    CLI::App& store = add("jobs", jobs, "List, show, retry or purge the jobs in a durable store");
    store.add_option("STORE", arguments_.subject, "A SQLite file, or postgresql://...")->required();
    store
        .add_option("ACTION", arguments_.jobs.action, "list, show, retry (dead and waiting jobs) or purge (done ones)")
        ->required();
    store.add_option("TYPE", arguments_.jobs.type, "Only jobs of this type");
    store.add_option("KEY", arguments_.jobs.key, "Only the job with this key");
    store.add_option("--state", arguments_.jobs.state, "Those that are pending, running, waiting, done or dead");
    const auto take_age = [this](const std::string& text) {
      arguments_.jobs.older_than = parse_duration("--older-than", text, std::chrono::days(3650));
    };
    store.add_option_function<std::string>("--older-than", take_age, "Only those unchanged for so long, such as 7d")
        ->type_name("DURATION");
    add_json(store);
#endif

    add_monitoring_commands();

    CLI::App& finding = add("explain", explain, "What a finding means, and the usual fixes");
    finding.add_option("ID", arguments_.subject, "A finding's id; without one, all are listed");
    add_json(finding);
  }

  std::variant<Invocation, ExitStatus> parse(int count, const char* const* words) {
    // What follows the -- of run is the command's, and must reach it untouched.
    const bool is_run = count > 1 && std::string_view(words[1]) == "run";
    const auto* const own_end = is_run ? std::find(words, words + count, std::string_view("--")) : words + count;
    if (own_end != words + count) arguments_.command.assign(own_end + 1, words + count);
    try {
      app_.parse(static_cast<int>(own_end - words), words);
      if (app_.got_subcommand("run") && arguments_.command.empty())
        throw CLI::ValidationError("run needs -- and then a command");
      const bool has_pid = app_.count("PID") > 0;
      if (!app_.get_subcommands().empty()) {
        if (has_pid) throw CLI::ValidationError("the command comes before the PID");
        const CLI::App& command = *app_.get_subcommands().front();
        refuse_foreign_options(command);
        if (command.get_name() == "stop" && arguments_.pid == 0 && !arguments_.selector && service_has_ended())
          return ExitStatus::ok;
        check_target(command);
        check_max_grace(command);
        return Invocation{commands_.at(&command), arguments_};
      }
      if (has_pid || arguments_.selector) {
        check_target(app_);
        return Invocation{verdict, arguments_};
      }
      for (const char* option : {"--exiting", "--window", "--no-values", "--save", "--html", "--save-snapshot"}) {
        if (app_.count(option) > 0) throw CLI::RequiresError(option, std::string("PID") + or_a_selector);
      }
      return Invocation{list, arguments_};
    } catch (const CLI::Success& request) {
      app_.exit(request);
      return ExitStatus::ok;
    } catch (const CLI::ParseError& error) {
      print_error(std::string(error.what()) + " (see poolstat --help)");
      return is_run ? ExitStatus::run_failed : ExitStatus::wrong_usage;
    }
  }

 private:
  // An option may come before its command, but must not be ignored there. Each command has a --deadline of its own.
  void refuse_foreign_options(const CLI::App& command) const {
    for (const CLI::Option* given : app_.parse_order()) {
      const std::string name = given->get_name();
      if (command.get_option_no_throw(name) == nullptr)
        throw CLI::ValidationError(name + " is not an option of " + command.get_name());
      if (name == "--deadline") throw CLI::ValidationError(name + " comes after the command");
    }
  }

  // A command that takes a process must be given exactly one.
  void check_target(const CLI::App& command) const {
    if (command.get_option_no_throw("--pidfile") == nullptr) return;
    const std::string positional = command.get_name() == "events" ? "PID|FILE" : "PID";
    const std::size_t given = command.count(positional) + selector_count_;
    if (given == 0) throw CLI::RequiredError(positional + or_a_selector);
    if (given > 1) throw CLI::ValidationError("give only one of " + positional + or_a_selector);
  }

  void check_max_grace(const CLI::App& command) {
    if (!arguments_.max_grace || *arguments_.max_grace >= arguments_.grace) return;
    if (command.count("--grace") > 0)
      throw CLI::ValidationError("--max-grace", "it counts from the signal, so it cannot be less than --grace");
    arguments_.grace = *arguments_.max_grace;
  }

  CLI::App& add(const std::string& name, Command command, const std::string& description) {
    CLI::App* subcommand = app_.add_subcommand(name, description)->footer("");
    commands_[subcommand] = command;
    return *subcommand;
  }

  void add_selectors(CLI::App& command) {
    const auto add_one = [&](const char* name, Selector::Kind kind, const char* type, const char* description) {
      const auto take = [this, name, kind](const std::string& text) {
        if (text.empty()) throw CLI::ValidationError(name, "it is empty");
        arguments_.selector = Selector{kind, text};
        ++selector_count_;
      };
      command.add_option_function<std::string>(name, take, description)->type_name(type);
    };
    add_one("--name", Selector::Kind::name, "NAME", "In place of PID: the process with this name");
    add_one("--pidfile", Selector::Kind::pid_file, "FILE", "In place of PID: the process whose id is in this file");
    add_one("--unit", Selector::Kind::unit, "UNIT", "In place of PID: the main process of this systemd unit");
    add_one("--container", Selector::Kind::container, "ID", "In place of PID: the main process of this container");
  }

  // Gives the option PID.
  CLI::Option* add_target(CLI::App& command) {
    add_selectors(command);
    const auto take = [this](const std::string& text) {
      const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), arguments_.pid);
      if (error != std::errc{} || *end != '\0' || arguments_.pid <= 0) {
        throw CLI::ValidationError("\"" + text + "\" is neither a process id nor a command");
      }
    };
    return command.add_option_function<std::string>("PID", take, "A process, or one of its threads")->type_name("");
  }

  static CLI::Option* add_duration(CLI::App& command, const std::string& name, model::Span& span,
                                   const std::string& description) {
    const auto take = [name, &span](const std::string& text) { span = parse_duration(name, text); };
    return command.add_option_function<std::string>(name, take, description)->type_name("DURATION");
  }

  static void add_time_limit(CLI::App& command, const std::string& name, std::optional<model::Span>& limit,
                             const std::string& description) {
    const auto take = [name, &limit](const std::string& text) {
      limit = parse_duration(name, text, std::chrono::days(365));
    };
    command.add_option_function<std::string>(name, take, description)->type_name("DURATION");
  }

  CLI::Option* add_window(CLI::App& command, const std::string& description) {
    return add_duration(command, "--window", arguments_.capture.window, description)->each([this](const std::string&) {
      arguments_.has_window = true;
    });
  }

  CLI::Option* add_no_values(CLI::App& command) {
    return command.add_flag_callback(
        "--no-values", [this] { arguments_.shows_values = false; }, "Leave out the values of the program's variables");
  }

  void add_look_options(CLI::App& command) {
    capture::Options& options = arguments_.capture;
    command.add_flag_callback(
        "--no-stop", [&options] { options.may_stop = false; }, "Stop no thread, even if that costs its stack");
    add_duration(command, "--deadline", options.deadline, "How long one look may take (10s)");
    add_debug_options(command);
  }

  void add_ending_options(CLI::App& command) {
    add_duration(command, "--grace", arguments_.grace, "How long it may take to end after the signal (25s)");
    add_window(command, "How long to watch it for a report (1s, or longer for a loop with long steps)");
    add_no_values(command);
    add_look_options(command);
    add_report_options(command);
  }

  void add_debug_options(CLI::App& command) {
    capture::Options& options = arguments_.capture;
    command.add_option("--debug-dir", options.debug.folders, "Look for debug files here too; may be repeated")
        ->type_name("DIR")
        ->allow_extra_args(false)
        ->check(CLI::ExistingDirectory.description(""));
    command.add_flag("--debuginfod", options.debug.debuginfod, "Fetch missing debug files from DEBUGINFOD_URLS");
  }

  void add_monitoring_commands() {
    CLI::App& view = add("top", top, "A live view of the pools, their tasks and a shutdown; needs no ptrace");
    add_target(view);
    add_duration(view, "--interval", arguments_.top.interval, "The time between two looks (1s)");
    view.add_option("--count", arguments_.top.count, "Quit after this many looks")
        ->type_name("N")
        ->check(CLI::Range(1, 1'000'000'000).description(""));

    CLI::App& server = add("serve", serve, "Serve /metrics, /healthz and /readyz for a process; needs no ptrace");
    add_target(server);
    const auto take_address = [this](const std::string& text) {
      try {
        arguments_.listen = parse_address(text);
      } catch (const std::invalid_argument& error) {
        throw CLI::ValidationError("--listen", error.what());
      }
    };
    server.add_option_function<std::string>("--listen", take_address, "Where to listen (127.0.0.1:9464)")
        ->type_name("HOST:PORT");
  }

  void add_json(CLI::App& command) { command.add_flag("--json", arguments_.json, "Print JSON in place of text"); }

  void add_report_options(CLI::App& command) {
    command.add_flag("--all", arguments_.all, "Fold nothing away");
    add_json(command);
    command.add_option("--save", arguments_.save_to, "Write the JSON report to this file as well")->type_name("FILE");
    command
        .add_option("--save-snapshot", arguments_.snapshot_to,
                    "Write all that was read, for poolstat report to diagnose again")
        ->type_name("FILE");
    command.add_option("--html", arguments_.html_to, "Write the report as a web page as well")->type_name("FILE");
  }

  CLI::App app_{"Says why a process will not stop, and what work is at risk.", "poolstat"};
  Arguments arguments_;
  std::size_t selector_count_ = 0;
  std::map<const CLI::App*, Command> commands_;
};

}  // namespace

std::variant<Invocation, ExitStatus> parse_command_line(int count, const char* const* words) {
  return Parser().parse(count, words);
}

}  // namespace poolstat::tool
