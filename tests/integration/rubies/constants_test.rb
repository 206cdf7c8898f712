require_relative '../support/compiling'
require_relative '../support/heap_target'

# Each constant that describes a Ruby is compared with that Ruby: with its headers, with what it
# says of itself, and with what is in its memory.
class ConstantsTest < IntegrationTestCase
  include Compiling
  include HeapTarget

  SOURCES = 'rubies/constants'.freeze
  WITH_HEADERS = (Rubies::EACH_BUILD.reject(&:bare) + Rubies::EXTRA).freeze
  WITH_MJIT_HEADER = WITH_HEADERS.select { (206..302).cover?(_1.series) }.freeze
  # What the MJIT header, which has the VM's private types, calls each.
  IN_MJIT_HEADER = {
    'frame_size' => 'sizeof(rb_control_frame_t)', 'context_tag' => '__builtin_offsetof(rb_execution_context_t, tag)',
    **%w[VM_ENV_FLAG_LOCAL VM_FRAME_FLAG_CFRAME VM_FRAME_FLAG_FINISH].to_h { [_1, _1] }
  }.freeze

  class << self
    attr_accessor :program_bytes
  end

  on_rubies :constants, WITH_HEADERS do |ruby|
    File.write(constants = File.join(folder, 'constants.json'), described(ruby).to_json)
    probe = compile('probe.so', '-shared', '-fPIC', '-w', *header_folders(ruby).map { "-I#{_1}" }, "#{SOURCES}/probe.c")
    out, err, status = Open3.capture3('timeout', '--signal=KILL', '20', *ruby.command,
                                      File.join(TARGETS, SOURCES, 'observe.rb'), probe, constants)
    assert_predicate status, :success?, err[0, 2000]
    pairs = JSON.parse(out)
    assert_operator pairs.size, :>, 50
    assert_empty(pairs.reject { |_, (own, found)| own == found })
  end

  on_rubies :the_mjit_header, WITH_MJIT_HEADER do |ruby|
    header = Dir.glob("#{header_folders(ruby).last}/rb_mjit_min_header-*.h").first
    constants = described(ruby)
    checks = IN_MJIT_HEADER.map { |name, own| "#{own} == #{constants.fetch(name)}" }
    checks << "__builtin_offsetof(struct RMoved, destination) == #{constants['moved_destination']}" if
      File.read(header).include?('struct RMoved {')
    enumerators = File.read(header)[/enum imemo_type \{(.*?)\}/m, 1].scan(/imemo_(\w+) = (\d+)/)
    assert_equal enumerators.map(&:first), constants['imemo_names'].values_at(*enumerators.map { Integer(_2) })
    File.write(source = File.join(folder, 'checks.c'), checks.map { "_Static_assert(#{_1}, \"#{_1}\");\n" }.join)
    compile('checks', '-fsyntax-only', '-w', '-include', header, source)
  end

  on_rubies :exported_functions, WITH_HEADERS do |ruby|
    library = ruby.library
    symbols = Open3.capture2('nm', '--dynamic', library).first
    assert_equal [symbols.include?('rb_internal_thread_add_event_hook'), File.binread(library).include?('transient_heap')],
                 described(ruby).values_at('has_thread_events', 'has_transient_heap').map(&:positive?)
  end

  # Native growth is what is left of the process's growth once the heap's new pages are taken off.
  on_rubies :native_growth_beside_a_growing_heap, WITH_HEADERS.select { %w[debian conda-3.2].include?(_1.name) } do |ruby|
    target = start_ruby('rubies/heap_and_malloc_grow.rb', ruby: ruby)
    leaks = leaks_during(target.pid) { target.ask }
    assert_includes (130 << 20)..(150 << 20), leaks['rss']['outside_heap_bytes']
  end

  # No release has slots of 32 bytes yet, but a heap of larger ones must work when described so.
  on_rubies :a_description_with_smaller_slots, WITH_HEADERS.select { %w[debian conda-4.0].include?(_1.name) } do |ruby|
    small = { 'MEMPROF_FAULT' => 'small-slots' }
    target = start_ruby(script = 'rubies/keeps_strings.rb', ruby: ruby)
    memprof!('attach', target.pid, env: small)
    assert_equal 'done', target.ask
    [[], ['--gc']].each do |options|
      counted = report(target.pid, *options, env: small)
      assert_equal [30_000, 30_000], site(counted, script, :kept, 'String').values_at('allocated', 'retained')
      assert_operator site(counted, script, :dropped, 'String')['retained'], :<, 5
    end
  end

  private

  def header_folders(ruby)
    Open3.capture2(*ruby.command, '-rrbconfig', '-e', 'puts RbConfig::CONFIG.values_at("rubyhdrdir", "rubyarchhdrdir")')
         .first.split("\n")
  end

  def described(ruby)
    program = File.join(folder, 'described')
    self.class.program_bytes ||= File.binread(compile('described', *describing_sources))
    File.binwrite(program, self.class.program_bytes, perm: 0o755)
    walker_constants.merge(JSON.parse(Open3.capture2(program, ruby.series.to_s).first))
  end

  def describing_sources
    ["#{SOURCES}/described.c", *%w[ruby/versions base/fault].map { "#{ROOT}/lib/#{_1}.c" }, "-I#{ROOT}/lib",
     "-I#{ROOT}/arch/x86_64", *Open3.capture2('pkg-config', '--cflags', '--libs', 'glib-2.0').first.split]
  end

  # The bounds of the walker's searches are private to its files.
  def walker_constants
    text = Dir.glob("#{ROOT}/lib/**/walker/*.[ch]").map { File.read(_1) }.join
    text.scan(/^(?:#define| {3}) ([A-Z_]+) (?:= )?(0x\h+|\d+)(?:,|$| +\/)/).to_h.transform_values { Integer(_1) }
  end
end
