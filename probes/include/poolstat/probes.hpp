// Instruments for what cannot be seen from outside a process: who holds a lock, which reference was never released,
// and what another library's pool is running. They work on any thread, with or without an Executor.
#pragma once

#include <poolstat/cancellable_io.hpp>
#include <poolstat/condition_variable.hpp>
#include <poolstat/executor.hpp>
#include <poolstat/hold_counter.hpp>
#include <poolstat/mutex.hpp>
#include <poolstat/pool_probe.hpp>
