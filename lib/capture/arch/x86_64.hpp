// The facts about x86-64 that are needed at compile time. processor.hpp says what they mean.
#pragma once

#include <elf.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace poolstat::capture::processor {

inline constexpr std::string_view processor_name = "x86-64";
inline constexpr std::uint16_t elf_machine = EM_X86_64;

inline constexpr int frame_pointer = 6, stack_pointer = 7, program_counter = 16;
inline constexpr std::optional<int> link_register;
inline constexpr std::array argument_registers{5, 4, 1, 2, 8, 9};
inline constexpr std::array preserved_registers{3, 6, 12, 13, 14, 15};
inline constexpr int general_register_count = 16, vector_register_count = 16;

inline constexpr std::array<std::uint64_t, 6> call_lengths{5, 6, 2, 3, 4, 7};
inline constexpr std::uint64_t red_zone = 128, frame_alignment = 16;
inline constexpr std::uint64_t descriptor_alignment = 64, thread_id_offset = 0x2d0;

}  // namespace poolstat::capture::processor
