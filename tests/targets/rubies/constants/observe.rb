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
  same 'slot size', slot, fact('slots.smallest')
  sizes = GC.respond_to?(:stat_heap) ? GC.stat_heap.values.map { |heap| heap[:slot_size] } : [slot]
  same 'step between slot sizes', sizes.inject(:gcd), fact('slots.step')
  same 'slots are no closer than the walker assumes', true, slot >= fact(:MIN_SLOT_SIZE)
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
  length = (flags(short) & fact(:RSTRING_EMBED_LEN_MASK)) >> fact(:RSTRING_EMBED_LEN_SHIFT)
  same 'length of a short String', 5, fact?(:string_length_in_flags) ? length : member(address(short), 'RString.len')
  same 'bytes of a short String', short, bytes(address(short) + fact(fact?(:strings_have_length) ? 'RString.ptr' : 'RString.len'), 5)
  long = 'x' * 2000
  same 'Strings that are not embedded', [false, true], [short, long].map { |text| flags(text) & fact(:RSTRING_NOEMBED) != 0 }
  [long, Array.new(2000)].each do |whole|
    part = whole[1..-1]
    same "a shared #{whole.class}", [true, false], [part, whole * 2].map { |each| flags(each) & fact(:shared_flag) != 0 }
  end
  same 'length of a long Array', 2000, member(address(Array.new(2000)), 'RArray.len')
  same 'name of an encoding', "UTF-8\0", bytes(member(encoding_struct, 'OnigEncodingTypeST.name'), 6)
  same 'data of an object', data_of(Thread.current), member(address(Thread.current), 'RData.data')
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

def env_word(env, index)
  word(env + 8 * (fact(index) + (fact?(:has_env_flags) ? 0 : 1)))
end

def method_slot(env)
  env_word(env, :VM_ENV_DATA_INDEX_ME_CREF)
end

def finishes?(frame)
  return word(member(frame, :frame_ep)) & fact(:VM_FRAME_FLAG_FINISH) != 0 if fact?(:has_env_flags)

  word(frame + fact(:frame_self) - 8) & fact(:VM_FRAME_FLAG_FINISH_2_3) != 0
end

def check_method_entry(entry, name, owner)
  same "kind of the entry of #{name}", fact(:KIND_METHOD_ENTRY), kind(entry)
  same "owner of #{name}", address(owner), member(entry, :method_entry_owner)
  same "names of #{name}", [id_of(name)] * 2,
       [member(member(entry, :method_entry_definition), :definition_id), member(entry, 'rb_method_entry_struct.called_id')]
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
  same 'local environments', [false, true, true], envs.map { |env| word(env) & fact(:VM_ENV_FLAG_LOCAL) != 0 }
  same 'outer environment', envs[2], env_word(envs[0], :VM_ENV_DATA_INDEX_SPECVAL) & ~3
  if fact?(:has_env_flags)
    same 'C frames', [false, true, false], envs.map { |env| word(env) & fact(:VM_FRAME_FLAG_CFRAME) != 0 }
  end
  check_method_entry method_slot(envs[1]), :c_method, Kernel
  check_method_entry method_slot(envs[2]), :run, Subject
  definition = member(method_slot(envs[1]), :method_entry_definition)
  same 'function of a C method', function, word(definition + fact(:definition_id) - fact('sizeof(struct rb_method_cfunc_struct)'))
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
    check_method_entry member(method_slot(env), 'vm_svar.cref_or_me'), :match, Subject
  end

  def capture
    kept = binding
    env = word(member(frames.first, :frame_ep) + 8 * fact(:VM_ENV_DATA_INDEX_ENV))
    same 'kind of an environment', fact(fact?(:env_is_data) ? :T_DATA : :KIND_ENV), kind(env) & (fact?(:env_is_data) ? 31 : -1)
    unless fact?(:env_is_data)
      variables = (member(env, 'rb_env.ep') - member(env, 'rb_env.env')) / 8 + 1 - fact(:VM_ENV_DATA_SIZE)
      same 'a captured environment', [fact(:KIND_ISEQ), local_variables.size, address(kept)],
           [kind(member(env, 'rb_env.iseq')), variables, word(member(env, 'rb_env.env'))]
    end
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
      same 'a fiber-local', [id_of(:only_local) >> fact(:RUBY_ID_SCOPE_SHIFT), address(value)], found.values_at(0, 2)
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
  # Ruby 2.7 takes seconds to dump to a String.
  path = File.join(File.dirname(ARGV[1]), 'heap.json')
  File.open(path, 'w') { |file| ObjectSpace.dump_all(output: file) }
  dump = File.binread(path)
  names = dump.scan(/"address":"0x(\h+)", "type":"IMEMO".*?"imemo_type":"(\w+)"/).uniq(&:last)
  same 'fields_kind', fact(:imemo_names).index('fields').to_i, fact(:fields_kind) >> fact(:FL_USHIFT)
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
