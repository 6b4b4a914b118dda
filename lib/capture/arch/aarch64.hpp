// The facts about arm64 that are needed at compile time. processor.hpp says what they mean.
#pragma once

#include <elf.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace poolstat::capture::processor {

inline constexpr std::string_view processor_name = "arm64";
inline constexpr std::uint16_t elf_machine = EM_AARCH64;

inline constexpr int frame_pointer = 29, stack_pointer = 31, program_counter = 32;
inline constexpr std::optional<int> link_register = 30;
inline constexpr std::array argument_registers{0, 1, 2, 3, 4, 5, 6, 7};
inline constexpr std::array preserved_registers{19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29};
// The last two general registers are made up. They carry values between the steps of one instruction.
inline constexpr int general_register_count = 34, vector_register_count = 32;

inline constexpr std::array<std::uint64_t, 1> call_lengths{4};
inline constexpr std::uint64_t red_zone = 0, frame_alignment = 8;
inline constexpr std::uint64_t descriptor_alignment = 16, thread_id_offset = 0xd0;

}  // namespace poolstat::capture::processor
