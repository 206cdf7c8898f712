require_relative '../support/native'

class NativeStacksTest < IntegrationTestCase
  include Native

  STATIC = Rubies::ALL.select { _1.name == 'static' }.freeze
  MIXED = ['leak_one', 'leak', 'Leaky.leak', 'relay', 'Leaky.relay', 'block in Importer#inner', 'Array#each',
           'Importer#inner', 'block in Importer#outer', 'around', 'Leaky.around', 'Importer#outer'].freeze

  def assert_mixed(target)
    # Often enough for a JIT to have compiled it.
    target.ask('20.times { Importer.new.outer(MEGABYTE) }')
    rows = rows_with(native_rows(target.pid), 'leak_one')
    assert_equal [MIXED], rows.map { methods_of(_1).first(MIXED.size) }.uniq
    assert_equal 20 * MEGABYTE, rows.sum { _1['retained_bytes'] }
    rows.each { refute_includes methods_of(_1), '(truncated)' }
    lines = rows.first['frames'].to_h { _1.values_at('method', 'line') }
    assert_equal [c_line(:around), line_of(DRIVER, :outer), line_of(DRIVER, :inner)],
                 lines.values_at('around', 'Importer#outer', 'Leaky.relay')
  end

  on_rubies(:c_and_ruby_frames_are_in_call_order, WITH_EXTENSIONS + Rubies::EXTRA) { assert_mixed start_sampled(_1) }

  on_rubies :stripped_of_symbols_and_on_an_older_glibc, Rubies::OLDEST_AND_NEWEST do |ruby|
    target = start_driver(ruby, loaded: false)
    memprof!('attach', target.pid, '--native', env: { 'MEMPROF_FAULT' => 'no-vm-loop-symbol,no-find-object' })
    target.ask("require #{extension.inspect}")
    assert_mixed target
  end

  on_rubies :they_agree_with_gdb, [Rubies::DEBIAN, *STATIC] do |ruby|
    size = 5_000_001
    code = ruby.bare ? "[1].each { $kept = 'x' * #{size - 1} }; 1" : "Importer.new.outer(#{size}); 1"
    target = start_sampled(ruby)
    target.ask(code)
    memprof!('detach', target.pid)
    result = report(target.pid, '--native', '--interpreter-frames')
    frames = result['native'].first['frames'].select { _1['module'] }
    expected = gdb_frames(target, size) { target.tell(code) }.drop(1)
    assert_operator expected.size, :>, 15
    assert_frames_as_gdb expected, frames, result['modules']
  end

  on_rubies :static_and_shared_builds_give_the_same_chain, STATIC + Rubies::OTHER_BUILDS do |ruby|
    chains = [Rubies::DEBIAN, ruby].map do |build|
      target = start_sampled(build, loaded: false)
      target.ask('[1].each { $kept = "x" * (5 * MEGABYTE) }; 1')
      native_rows(target.pid).first['frames']
    end
    assert_equal ['String#*', 'block in <main>', 'Array#each'], chains.first.first(3).map { _1['method'] }
    assert_equal(*chains)
  end

  def test_a_loop_that_allocates_no_objects_has_its_ruby_frames
    target = start_driver
    target.ask('def tick = Leaky.leak_then_wait(MEGABYTE); 1')
    assert_equal 'waiting', target.ask('tick while true')
    assert_equal 'waiting', target.ask
    memprof!('attach', target.pid, '--native')
    2.times { assert_equal 'waiting', target.ask }
    assert_equal 0, report(target.pid)['objects']['allocated']
    assert_equal %w[leak_and_wait leak_then_wait Leaky.leak_then_wait Object#tick],
                 methods_of(native_rows(target.pid).first).first(4)
  end

  def test_a_thread_that_ruby_does_not_know
    target = start_sampled
    target.ask('Leaky.in_thread(MEGABYTE)')
    frames = native_rows(target.pid).first['frames']
    assert_equal %w[leak_one leak_elsewhere], frames.first(2).map { _1['method'] }
    assert_equal ['libc.so.6'] * 2, frames.drop(2).map { File.basename(_1['module']) }
  end

  on_rubies :without_the_gvl, NEWEST do |ruby|
    target = start_sampled(ruby)
    target.ask('Thread.new { Importer.new.released(4 * MEGABYTE) }.join; 1')
    frames = row_with(native_rows(target.pid), 'leak_one')['frames']
    assert_equal %w[leak_one leak_elsewhere without_gvl Leaky.without_gvl Importer#released],
                 frames.first(5).map { _1['method'] }
    assert_equal line_of(DRIVER, :released), frames[4]['line']
  end

  on_rubies :odd_frames, Rubies::OLDEST_AND_NEWEST do |ruby|
    target = start_sampled(ruby)
    target.ask('Leaky.inlined(MEGABYTE); Leaky.in_handler; Fiber.new { Leaky.below_alloca(MEGABYTE) }.resume')
    rows = native_rows(target.pid)
    assert_equal [['leak_inlined', c_line(:inlined)], ['inlined', c_line(:inlined_call)]],
                 row_with(rows, 'inlined')['frames'].first(2).map { _1.values_at('method', 'line') }
    assert_match(/\Aleak_one leak_on_signal .*in_handler Leaky.in_handler .*<main>\z/,
                 methods_of(row_with(rows, 'leak_on_signal')).join(' '))
    assert_equal ['leak_one', 'below_alloca', 'Leaky.below_alloca', 'block in <main>'],
                 methods_of(row_with(rows, 'below_alloca'))
  end

  # Ruby's allocator is hooked, and makes new pages.
  on_rubies :through_memprofs_own_hooks, Rubies::OLDEST_AND_NEWEST do |ruby|
    target = start_sampled(ruby, '--trace', 'all')
    target.ask('$kept = Array.new(200_000) { Widget.new }; 1')
    rows = native_rows(target.pid, '--interpreter-frames')
    assert_operator bytes_with(rows, 'Array#initialize', 'allocated_bytes'), :>, 6_000_000
    assert_equal ['_start'], rows.map { _1['frames'].last['method'].sub(/\Aruby.*\+0x.*/, '_start') }.uniq
    assert_empty rows_with(rows, '(truncated)')
  end

  def test_wrong_and_missing_unwind_tables_leave_a_marked_gap
    target = start_sampled
    target.ask('Leaky.in_bad_code(MEGABYTE)')
    rows = native_rows(target.pid)
    %w[misdescribed without_tables].each do |function|
      assert_equal [function, '(truncated)', 'Leaky.in_bad_code', '<main>'], methods_of(row_with(rows, function)).first(4)
    end
  end

  def test_a_stack_that_is_too_deep_keeps_its_innermost_frames
    target = start_sampled
    target.ask('def descend(n) = n.zero? ? Leaky.leak(1, MEGABYTE) : Leaky.around { descend(n - 1) }; descend(300)')
    methods = methods_of(row_with(native_rows(target.pid), 'leak_one'))
    assert_equal ['leak_one', '(truncated)'], methods.values_at(0, -1)
    assert_operator methods.count('around'), :>, 100
  end

  def test_frames_that_cannot_be_read_leave_the_nearest_line
    target = start_driver
    memprof!('attach', target.pid, '--native', env: { 'MEMPROF_FAULT' => 'wrong-frame-layout' })
    target.ask('Importer.new.leak_slowly(100)')
    frames = row_with(native_rows(target.pid), 'leak_one')['frames']
    assert_equal [c_line(:leak), c_line(:leak_call), line_of(DRIVER, :leak), 0], frames.map { _1['line'] }
  end
end
