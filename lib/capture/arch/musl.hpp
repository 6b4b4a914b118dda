// What reading musl needs to know about the processor.
#pragma once

#include <optional>
#include <string_view>

#include "capture/arch/processor.hpp"

namespace poolstat::capture::processor {

// The machine code of __set_thread_area. musl has it in assembly, and links it into every program.
extern const std::string_view musl_signature;

// The registers that a signal interrupted, given the stack pointer with which its handler returns.
std::optional<Registers> registers_in_signal_frame(Address sp, Memory& stack);

}  // namespace poolstat::capture::processor
