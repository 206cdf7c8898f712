# Reads this Ruby's own memory by memprof's constants, and prints pairs: what Ruby itself says, and
# what the constants lead to. It runs on every Ruby from 2.3 on.
#
#   observe.rb PROBE CONSTANTS.json
require 'json'
require 'objspace'
require ARGV[0]

$VERBOSE = nil
CONSTANTS = JSON.parse(File.read(ARGV[1]))
PAIRS = {}
MEMORY = File.open('/proc/self/mem', 'rb')

def fact(name)
  CONSTANTS.fetch(name.to_s)
end

def fact?(name)
  fact(name) != 0
end

def same(what, own, found)
  PAIRS[what] = [own, found]
end

def member(base, name)
  word(base + fact(name))
end

def flags(object)
  word(address(object))
end

def kind(slot)
  word(slot) & fact(:kind_mask)
end

# Nil where nothing is mapped.
def bytes(start, size)
  MEMORY.sysseek(start)
  MEMORY.sysread(size)
rescue SystemCallError, RangeError
  nil
end

def check_headers
  header_constants.each { |name, value| same name, value, fact(name) }
  own = GC::INTERNAL_CONSTANTS
  slot = own[:BASE_SLOT_SIZE] || own[:RVALUE_SIZE]
  same 'slot size', slot, fact(:SHADOW_SLOT_SIZE)
  same 'slots are no closer than the walker assumes', true, slot >= 1 << fact(:WALKER_SLOT_BITS)
  slots_bytes = (own[:HEAP_PAGE_OBJ_LIMIT] || own[:HEAP_OBJ_LIMIT]) * slot
  same 'page_bytes', 1 << slots_bytes.bit_length, fact(:page_bytes)
end

def check_features
  same 'has_ractors', Object.const_defined?(:Ractor), fact?(:has_ractors)
  same 'has_fiber_storage', Fiber.method_defined?(:storage), fact?(:has_fiber_storage)
  same 'has_compaction_count', GC.stat.key?(:compact_count), fact?(:has_compaction_count)
  same 'compacts_behind_barrier', GC.stat.key?(:read_barrier_faults), fact?(:compacts_behind_barrier)
end

def check_objects
  short = 'abcde'.dup
  length = flags(short) >> fact(:STRING_LENGTH_SHIFT) & fact(:STRING_LENGTH_MASK)
  same 'length of a short String', 5, fact?(:string_length_in_flags) ? length : word(address(short) + 16)
  same 'bytes of a short String', short, bytes(address(short) + (fact?(:strings_have_length) ? 24 : 16), 5)
  long = 'x' * 2000
  same 'Strings that are not embedded', [false, true], [short, long].map { |text| flags(text) & fact(:FLAG_EMBEDDING) != 0 }
  [long, Array.new(2000)].each do |whole|
    part = whole[1..-1]
    same "a shared #{whole.class}", [true, false], [part, whole * 2].map { |each| flags(each) & fact(:shared_flag) != 0 }
  end
  same 'length of a long Array', 2000, word(address(Array.new(2000)) + 16)
  same 'name of an encoding', "UTF-8\0", bytes(word(encoding_struct + 8 * fact(:ENCODING_NAME_WORD)), 6)
  same 'data of an object', data_of(Thread.current), word(address(Thread.current) + 32)
end

def context_of(thread)
  data = data_of(thread)
  return data unless fact?(:has_execution_context)
  return word(data + 8 * fact(:THREAD_CONTEXT_WORD)) unless fact?(:has_ractors)

  (3...fact(:THREAD_WORDS)).map { |index| word(data + 8 * index) }
                           .find { |context| bytes(context + fact(:context_thread), 8) == [data].pack('Q') }
end

def frames
  context = context_of(Thread.current)
  finish = member(context, :context_stack) + 8 * member(context, :context_stack_size)
  first = member(context, :context_frame)
  same 'frames fill the stack', 0, (finish - first) % fact(:frame_size)
  # Without the frames of this method, `member` and `word`.
  (3..5).map { |depth| first + depth * fact(:frame_size) }
end

def method_slot(env)
  word(env - (fact?(:has_env_flags) ? 16 : 8))
end

def finishes?(frame)
  return word(member(frame, :frame_ep)) & fact(:ENV_FLAG_FINISH) != 0 if fact?(:has_env_flags)

  word(frame + fact(:frame_self) - 8) & fact(:FRAME_FLAG_FINISH) != 0
end

def check_method_entry(entry, name, owner)
  same "kind of the entry of #{name}", fact(:KIND_METHOD_ENTRY), kind(entry)
  same "owner of #{name}", address(owner), member(entry, :method_entry_owner)
  same "names of #{name}", [id_of(name)] * 2,
       [member(member(entry, :method_entry_definition), :definition_id), word(entry + 8 * fact(:METHOD_ENTRY_NAME_WORD))]
end

def check_code(frame, method)
  iseq = member(frame, :frame_iseq)
  own = RubyVM::InstructionSequence.of(method)
  # From 3.4 on, the wrapper's data is a pointer to the code.
  same 'code of a frame', [true, fact(:KIND_ISEQ)], [[data_of(own), word(data_of(own))].include?(iseq), kind(iseq)]
  body = member(iseq, :iseq_body)
  size = bytes(body + fact(:body_size), 4).unpack('L').first
  same 'size of the code', own.to_a.last.grep(Array).map(&:size).inject(:+), size
  position = (member(frame, :frame_pc) - member(body, :body_code)) / 8
  same 'the pc is after the call', true, own.disasm.match(/^(\d+) send\b.*c_method.*\n(?:\D.*\n)*(\d+)/)[2].to_i == position
end

def check_frames(block, c_frame, outer, function, receiver)
  envs = [block, c_frame, outer].map { |frame| member(frame, :frame_ep) }
  same 'self', address(receiver), member(outer, :frame_self)
  same 'frames that end a run of vm_exec', [true, false], [finishes?(block), finishes?(outer)]
  same 'local environments', [false, true, true], envs.map { |env| word(env) & fact(:ENV_FLAG_LOCAL) != 0 }
  same 'outer environment', envs[2], word(envs[0] - (fact?(:has_env_flags) ? 8 : 0)) & ~3
  if fact?(:has_env_flags)
    same 'C frames', [false, true, false], envs.map { |env| word(env) & fact(:ENV_FLAG_C_FRAME) != 0 }
  end
  check_method_entry method_slot(envs[1]), :c_method, Kernel
  check_method_entry method_slot(envs[2]), :run, Subject
  definition = member(method_slot(envs[1]), :method_entry_definition)
  same 'function of a C method', function, word(definition + fact(:definition_id) - 24)
  check_code outer, receiver.method(:run)
end

def check_context(machine_stack)
  context = context_of(Thread.current)
  if fact?(:context_tag)
    same 'the jump buffer is on the stack', true, (member(context, :context_tag) - machine_stack).abs < 1 << 16
  end
  return unless fact?(:has_ractors)

  thread = member(context, :context_thread)
  same 'thread and Ractor', [data_of(Thread.current), data_of(Ractor.current)], [thread, member(thread, :thread_ractor)]
end

class Subject
  def run
    c_method do |function, machine_stack|
      check_frames(*frames.first(3), function, self)
      check_context(machine_stack)
    end
  end

  def match
    'a' =~ /a/
    env = member(frames.first, :frame_ep)
    same 'kind of special variables', fact(:KIND_SVAR), kind(method_slot(env))
    check_method_entry word(method_slot(env) + 8), :match, Subject
  end

  def capture
    kept = binding
    env = word(member(frames.first, :frame_ep) + 8)
    same 'kind of an environment', fact(fact?(:env_is_data) ? :T_DATA : :KIND_ENV), kind(env) & (fact?(:env_is_data) ? 31 : -1)
    kept
  end
end

# The first word of the context that points to its fiber is followed by the locals and the storage.
def check_locals
  return unless fact?(:locals_after_fiber)

  require 'fiber' unless Fiber.respond_to?(:current)
  Thread.new do
    value = Object.new
    Thread.current[:only_local] = value
    context = context_of(Thread.current)
    fiber = (0...fact(:CONTEXT_WORDS)).map { |index| context + 8 * index }.find { |at| word(at) == data_of(Fiber.current) }
    table = word(fiber + 8 * fact(:locals_after_fiber))
    if fact?(:locals_in_id_table)
      entries = bytes(word(table + 16), 16 * bytes(table, 4).unpack('l').first).unpack('LlQ' * 4).each_slice(3)
      found = entries.find { |serial, _, _| serial != 0 }
      same 'a fiber-local', [id_of(:only_local) >> fact(:ID_SCOPE_BITS), address(value)], found.values_at(0, 2)
    else
      same 'a fiber-local', [id_of(:only_local), address(value)], bytes(word(table + 48) + 8, 16).unpack('QQ')
    end
    next unless fact?(:has_fiber_storage)

    Fiber[:key] = 1
    storage = word(fiber + 8 * (fact(:locals_after_fiber) + fact(:STORAGE_AFTER_LOCALS)))
    same 'fiber storage', fact(:T_HASH), word(storage) & fact(:T_MASK)
  end.join
end

# A dump names each internal object, and its flags have the number.
def check_imemo_names
  dump = ObjectSpace.dump_all(output: :string).b
  names = dump.scan(/"address":"0x(\h+)", "type":"IMEMO".*?"imemo_type":"(\w+)"/).uniq(&:last)
  names.each do |slot, name|
    same "the name of imemo #{name}", name.sub(/\Aimemo_/, ''), fact(:imemo_names)[kind(slot.hex) >> fact(:FL_USHIFT)]
  end
end

def gc_count_address
  count = [GC.count].pack('Q')
  heaps = File.readlines('/proc/self/maps').grep(/\[heap\]/).map { |line| line[/\S+/].split('-').map(&:hex) }
  heaps.each do |from, to|
    memory = bytes(from, to - from) || ''
    at = -1
    while (at = memory.index(count, at + 1))
      runs = memory.byteslice(at + fact(:minor), 16)
      return from + at if at >= 64 && runs == GC.stat.values_at(:minor_gc_count, :major_gc_count).pack('QQ')
    end
  end
  nil
end

def check_gc_counters
  3.times { GC.compact } if GC.respond_to?(:compact)
  37.times { GC.start(full_mark: false) }
  GC.disable
  count = gc_count_address
  same 'the counts of minor and major runs are beside the count of all', true, !count.nil?
  return unless count

  same 'compactions', GC.stat[:compact_count], fact?(:compactions) ? member(count, :compactions) : nil
  clocks = %w[clocks[0] clocks[1]].select { |name| fact?(name) }.map { |name| member(count, name) }
  same 'time in GC', GC.respond_to?(:total_time) ? GC.total_time : nil, clocks.inject(:+)
end

GC.disable
check_headers
check_features
check_objects
%i[run match capture].each { |name| Subject.new.send(name) }
check_locals
check_imemo_names
GC.enable
check_gc_counters
puts JSON.generate(PAIRS)
