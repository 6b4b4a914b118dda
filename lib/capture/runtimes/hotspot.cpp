#include "capture/runtimes/hotspot.hpp"

#include <algorithm>

namespace poolstat::capture {
namespace {

constexpr std::size_t entry_limit = 4096, longest_name = 512, java_frame_limit = 256;
constexpr std::int64_t slot_size = sizeof(Address);

}  // namespace

HotSpot::HotSpot(const Module& library, AddressSpace& space, Symbols& symbols)
    : library_(library), space_(space), memory_(space.memory()), symbols_(symbols) {
  CachedMemory memory(memory_);
  const auto exported = [&](const std::string& name) {
    return read_or_zero(memory, symbols.address_of(library, "gHotSpotVM" + name).value_or(0));
  };
  const auto text_at = [&](Address pointer) { return memory.read_string(read_or_zero(memory, pointer), longest_name); };
  const auto for_each_entry = [&](const std::string& kind, const auto& add) {
    const Address stride = exported(kind + "EntryArrayStride"), type = exported(kind + "EntryTypeNameOffset");
    Address next = exported(kind + "s");
    for (std::size_t count = 0; count < entry_limit && read_or_zero(memory, next + type) != 0; ++count, next += stride)
      add(text_at(next + type), next);
  };
  const Address name = exported("StructEntryFieldNameOffset"), is_static = exported("StructEntryIsStaticOffset");
  const Address offset = exported("StructEntryOffsetOffset"), address = exported("StructEntryAddressOffset");
  for_each_entry("Struct", [&](const std::string& type, Address row) {
    table_[type + "::" + text_at(row + name)] =
        read_or_zero(memory, row + (read_or_zero<int>(memory, row + is_static) != 0 ? address : offset));
  });
  const Address size = exported("TypeEntrySizeOffset");
  for_each_entry("Type",
                 [&](const std::string& type, Address row) { table_[type] = read_or_zero(memory, row + size); });
}

std::optional<std::uint64_t> HotSpot::entry(Names names) const {
  for (const std::string_view name : names) {
    if (const auto found = table_.find(name); found != table_.end()) return found->second;
  }
  return std::nullopt;
}

template <class T>
T HotSpot::variable(Names symbols) const {
  for (const std::string_view symbol : symbols) {
    if (!variables_.contains(symbol)) variables_[symbol] = symbols_.address_of(library_, symbol);
    if (const auto address = variables_.at(symbol)) return read_or_zero<T>(memory_, *address);
  }
  return 0;
}

bool HotSpot::is_understood() const {
  return entry({"ThreadsSMRSupport::_java_thread_list", "Threads::_thread_list"}) && entry({"OSThread::_thread_id"});
}

std::string HotSpot::version() const {
  const int major = field<int>(0, {"Abstract_VM_Version::_vm_major_version"});
  return major > 0 ? std::to_string(major) : "";
}

Address HotSpot::reference_at(Address address) const {
  if (variable<std::uint8_t>({"UseCompressedOops"}) == 0) return read_or_zero(memory_, address);
  const Address compressed = read_or_zero<std::uint32_t>(memory_, address);
  const Address base =
      field(0, {"CompressedOops::_base", "CompressedOops::_narrow_oop._base", "Universe::_narrow_oop._base"});
  const auto shift = field<std::uint8_t>(
      0, {"CompressedOops::_shift", "CompressedOops::_narrow_oop._shift", "Universe::_narrow_oop._shift"});
  return compressed != 0 ? base + (compressed << (shift % 32U)) : 0;
}

// The offsets of a Java class's fields are in variables that only the library's symbol table names.
ThreadIdentity HotSpot::identity_of(Address thread_object) const {
  ThreadIdentity identity;
  const int holder = variable<int>({"_ZN16java_lang_Thread14_holder_offsetE"});
  const int daemon =
      variable<int>({"_ZN28java_lang_Thread_FieldHolder14_daemon_offsetE", "_ZN16java_lang_Thread14_daemon_offsetE"});
  const Address fields = holder != 0 ? reference_at(thread_object + holder) : thread_object;
  if (const auto flag = daemon != 0 ? memory_.read<std::uint8_t>(fields + daemon) : std::nullopt; flag && *flag <= 1)
    identity.daemon = *flag == 1;

  const int name = variable<int>({"_ZN16java_lang_Thread12_name_offsetE"});
  const int value = variable<int>({"_ZN16java_lang_String13_value_offsetE", "_ZN16java_lang_String12value_offsetE"});
  if (name == 0 || value == 0 || variable<std::uint8_t>({"UseCompressedClassPointers"}) == 0) return identity;
  const Address bytes = reference_at(reference_at(thread_object + name) + value);
  const Address length = bytes + (variable<std::uint8_t>({"UseCompactObjectHeaders"}) != 0 ? 8 : 12);
  const auto text = memory_.read_array<char>(
      length + 4, std::min<std::size_t>(read_or_zero<std::uint32_t>(memory_, length), longest_name));
  // For any other name, the kernel's copy of its start must do.
  if (std::ranges::all_of(text, [](char letter) { return letter >= ' ' && letter <= '~'; }))
    identity.name.assign(text.begin(), text.end());
  return identity;
}

std::vector<HotSpot::JavaThread> HotSpot::threads() const {
  std::vector<Address> addresses;
  if (const Address list = field(0, {"ThreadsSMRSupport::_java_thread_list"})) {
    addresses = memory_.read_array<Address>(
        field(list, {"ThreadsList::_threads"}),
        std::min<std::size_t>(field<std::uint32_t>(list, {"ThreadsList::_length"}), model::thread_limit));
  }
  for (Address next = field(0, {"Threads::_thread_list"}); next != 0 && addresses.size() < model::thread_limit;
       next = field(next, {"JavaThread::_next"}))
    addresses.push_back(next);

  // The Z collector keeps bits of its own in references.
  const bool has_plain_references = variable<std::uint8_t>({"UseZGC"}) == 0;
  constexpr int first_version_with_handles = 15;
  const bool uses_handles = field<int>(0, {"Abstract_VM_Version::_vm_major_version"}) >= first_version_with_handles &&
                            entry({"OopHandle::_obj"});
  std::vector<JavaThread> threads;
  threads.reserve(addresses.size());
  for (const Address address : addresses) {
    JavaThread& thread = threads.emplace_back(JavaThread{.address = address});
    thread.inner_id =
        field<Pid>(field(address, {"JavaThread::_osthread", "Thread::_osthread"}), {"OSThread::_thread_id"});
    if (!has_plain_references) continue;
    thread.object = field(address, {"JavaThread::_threadObj"});
    if (uses_handles) thread.object = read_or_zero(memory_, thread.object);
    if (thread.object != 0) thread.identity = identity_of(thread.object);
  }
  return threads;
}

bool HotSpot::joins(const JavaThread& waiter, const JavaThread& other) const {
  const Address monitor =
      field(waiter.address, {"JavaThread::_current_waiting_monitor", "Thread::_current_waiting_monitor"});
  if (monitor == 0 || other.object == 0) return false;
  const Address object_or_handle = field(monitor, {"ObjectMonitor::_object"});
  return object_or_handle == other.object || read_or_zero(memory_, object_or_handle) == other.object;
}

Address HotSpot::wanted_monitor(const JavaThread& thread) const {
  return field(thread.address, {"JavaThread::_current_pending_monitor", "Thread::_current_pending_monitor"});
}

// A monitor names its owner by an id, by its address, or by an address on its stack.
bool HotSpot::owns(const JavaThread& thread, Address monitor) const {
  const Address owner = field(monitor, {"ObjectMonitor::_owner"});
  if (entry({"JavaThread::_monitor_owner_id"}))
    return owner != 0 && owner == field(thread.address, {"JavaThread::_monitor_owner_id"});
  const Address top =
      field(thread.address + entry({"JavaThread::_anchor"}).value_or(0), {"JavaFrameAnchor::_last_Java_sp"});
  return owner == thread.address ||
         (top != 0 && owner >= top && owner < field(thread.address, {"JavaThread::_stack_base"}));
}

// A code heap is cut into segments, and has a byte for each that says how far back to go towards the block's start.
Address HotSpot::code_blob_at(Address pc) const {
  constexpr std::size_t heap_limit = 8, hop_limit = 4096;
  constexpr std::uint8_t free_segment = 0xff;
  const Address heaps = field(0, {"CodeCache::_heaps"});
  const auto count = field<std::uint32_t>(heaps, {"GrowableArrayBase::_len", "GenericGrowableArray::_len"});
  for (const Address heap : memory_.read_array<Address>(field(heaps, {"GrowableArray<int>::_data"}),
                                                        std::min<std::size_t>(count, heap_limit))) {
    const Address code = heap + entry({"CodeHeap::_memory"}).value_or(0);
    const Address low = field(code, {"VirtualSpace::_low"});
    if (pc < low || pc >= field(code, {"VirtualSpace::_high"})) continue;
    const Address map = field(heap + entry({"CodeHeap::_segmap"}).value_or(0), {"VirtualSpace::_low"});
    const unsigned shift = field<std::uint8_t>(heap, {"CodeHeap::_log2_segment_size"}) % 32U;
    Address segment = (pc - low) >> shift;
    for (std::size_t hops = 0; hops < hop_limit; ++hops) {
      const std::uint8_t back = memory_.read<std::uint8_t>(map + segment).value_or(free_segment);
      if (back == free_segment) break;
      if (back == 0) return low + (segment << shift) + entry({"HeapBlock"}).value_or(0);
      segment -= back;
    }
  }
  return 0;
}

std::string HotSpot::name_of_method(Address method) const {
  const auto text_of = [&](Address symbol) {
    const std::size_t length = std::min<std::size_t>(field<std::uint16_t>(symbol, {"Symbol::_length"}), longest_name);
    const auto text = memory_.read_array<char>(symbol + entry({"Symbol::_body"}).value_or(0), symbol != 0 ? length : 0);
    return std::string(text.begin(), text.end());
  };
  const Address constant_part = field(method, {"Method::_constMethod"});
  const Address pool = field(constant_part, {"ConstMethod::_constants"});
  const Address slot = pool + entry({"ConstantPool"}).value_or(0) +
                       slot_size * field<std::uint16_t>(constant_part, {"ConstMethod::_name_index"});
  std::string holder = text_of(field(field(pool, {"ConstantPool::_pool_holder"}), {"Klass::_name"}));
  const std::string name = text_of(read_or_zero(memory_, slot));
  std::ranges::replace(holder, '/', '.');
  return holder.empty() || name.empty() ? "" : holder + "." + name;
}

// A thread that leaves Java code records its last Java frame. An interpreted frame has its caller's stack pointer and
// its method below its frame pointer, and a compiled frame has a fixed size.
std::vector<std::string> HotSpot::methods_of(const JavaThread& thread) const {
  const Address anchor = thread.address + entry({"JavaThread::_anchor"}).value_or(0);
  Address sp = field(anchor, {"JavaFrameAnchor::_last_Java_sp"}),
          fp = field(anchor, {"JavaFrameAnchor::_last_Java_fp"});
  Address pc = field(anchor, {"JavaFrameAnchor::_last_Java_pc"});
  if (pc == 0) pc = read_or_zero(memory_, sp - slot_size);
  std::vector<std::string> methods;
  for (std::size_t count = 0; sp != 0 && count < java_frame_limit; ++count) {
    const Address blob = code_blob_at(pc);
    const std::string kind = space_.code().read_string(field(blob, {"CodeBlob::_name"}), longest_name);
    Address method = 0;
    if (kind == "Interpreter") {
      method = read_or_zero(memory_, fp - 3 * slot_size);
      sp = read_or_zero(memory_, fp - slot_size);
      pc = read_or_zero(memory_, fp + slot_size);
      fp = read_or_zero(memory_, fp);
    } else {
      const int words = field<int>(blob, {"CodeBlob::_frame_size"});
      if (blob == 0 || words <= 0) break;
      if (kind.ends_with("nmethod")) method = field(blob, {"nmethod::_method", "CompiledMethod::_method"});
      sp += words * slot_size;
      pc = read_or_zero(memory_, sp - slot_size);
      fp = read_or_zero(memory_, sp - 2 * slot_size);
    }
    if (method == 0) continue;
    std::string name = name_of_method(method);
    if (name.empty()) break;
    methods.push_back(std::move(name));
  }
  return methods;
}

}  // namespace poolstat::capture
