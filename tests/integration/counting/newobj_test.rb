require_relative '../support/compiling'

# A C program that allocates as Ruby 1.8 did, with literal calls to rb_newobj.
class NewobjTest < IntegrationTestCase
  include Compiling

  PROGRAMS = { pie: %w[-fPIE -pie], fixed_address: %w[-fno-PIE -no-pie] }.freeze
  BINDINGS = { lazy: %w[-Wl,-z,lazy], bound: %w[-Wl,-z,now], no_plt: %w[-fno-plt] }.freeze

  PROGRAMS.each do |kind, flags|
    define_method("test_in_a_#{kind}_executable") do
      target = start([compile('program', *flags, 'newobj/program.c', 'newobj/vm.c')])
      check(target, linking: 'static', call_sites: 4, got_slots: 0)
    end

    BINDINGS.each do |binding, linking|
      define_method("test_in_a_library_of_a_#{kind}_#{binding}_executable") do
        check(start_with_library(flags, linking), linking: 'shared', call_sites: 1, got_slots: 2)
      end
    end
  end

  def test_lazy_slots_that_are_already_resolved
    target = start_with_library([], BINDINGS[:lazy])
    assert_equal '1000', target.ask
    check(target, linking: 'shared', call_sites: 1, got_slots: 2)
  end

  private

  def start_with_library(flags, linking)
    library = compile('libvm.so', '-shared', '-fPIC', *linking, 'newobj/vm.c')
    start([compile('program', *flags, *linking, 'newobj/program.c', library)])
  end

  # The contents of each GOT slot for rb_newobj, as binutils finds them.
  def slots(pid)
    File.readlines("/proc/#{pid}/maps").map(&:split).flat_map do |range, _, offset, _, _, path|
      next [] unless path&.start_with?(folder) && offset.hex.zero?

      bias = File.binread(path, 1, 16) == "\3" ? range.hex : 0
      relocations = Open3.capture2('readelf', '--relocs', '--wide', path).first.lines.grep(/ rb_newobj /)
      relocations.map { File.binread("/proc/#{pid}/mem", 8, bias + _1.split.first.hex) }
    end
  end

  def check(target, linking:, call_sites:, got_slots:)
    pid = target.pid
    found = json('inspect', pid)
    assert_equal [linking, true], [found['vm']['linking'], found['attachable']]
    assert_equal [['rb_newobj', 'call_sites', call_sites, got_slots]],
                 found['hooks'].map { _1.values_at('function', 'kind', 'call_sites', 'got_slots') }

    code = read_only_image(pid)
    unhooked = slots(pid)
    assert_equal got_slots, unhooked.size
    memprof!('attach', pid)
    refute_equal code, read_only_image(pid)
    assert_empty unhooked & slots(pid)
    total = Integer(target.ask)

    memprof!('detach', pid)
    assert_equal [code, unhooked], [read_only_image(pid), slots(pid)]
    assert_equal total + 1000, Integer(target.ask)
    assert_equal (1..4).map { ['program.rb', _1, 100 * _1] },
                 report(pid)['sites'].map { _1.values_at('file', 'line', 'allocated') }.sort
  end
end
