require_relative '../support/fault_test_case'
require_relative '../support/native'

# The hooks of --native, and maps, must leave the process as it would have been.
class NativeFaultsTest < FaultTestCase
  include Native

  def unharmed(ruby = Rubies::DEBIAN, &block)
    assert_unharmed(DRIVER, extension, ruby: ruby, env: { 'RUBYOPT' => '--disable-gems' }, &block)
  end

  def attach(target, interval = '1K') = memprof!('attach', target.pid, '--native', '--native-interval', interval)

  as_each_user :results_and_errno_pass_through_and_detach_restores_the_slots do
    unharmed do |target|
      image = read_only_image(target.pid)
      attach(target, '1')
      assert_equal '1111111111', target.ask('Leaky.results')
      assert_operator bytes_with(native_rows(target.pid), 'results', 'allocated_bytes'), :>=, 2 * MEGABYTE
      memprof!('detach', target.pid)
      assert_equal image, read_only_image(target.pid)
      assert_equal '1111111111', target.ask('Leaky.results')
    end
  end

  as_each_user :attach_and_detach_while_threads_are_inside_the_hooks do
    target = start_driver
    target.ask('$stop = false; $trader = Thread.new { Leaky.trade_blocks(500) until $stop }; 1')
    image = read_only_image(target.pid)
    3.times do
      attach(target)
      wait_until('a sample is taken') { native_rows(target.pid).any? }
      memprof!('reset', target.pid)
      maps(target)
      memprof!('detach', target.pid)
    end
    assert_equal '1111111111', target.ask('$stop = true; $trader.join; Leaky.results')
    assert_equal image, read_only_image(target.pid)
    assert_predicate target.finish, :success?
  end

  {
    forks: 'Array.new(3) { fork { Leaky.trade_blocks(500); exit!(Leaky.results % 7) } }.map { Process.wait2(_1)[1].to_i }',
    stack_overflow: 'def sink = Leaky.around { Leaky.churn(1, 5000); sink }; ' \
                    'Array.new(3) { Fiber.new { begin; sink; rescue SystemStackError; 1; end }.resume }',
    compaction: 'other = Thread.new { 300.times { Importer.new.released(2000) } }; GC.auto_compact = true; ' \
                '8.times { Array.new(3000) { "x" * 700 }; GC.compact }; other.value',
    ractors: '$VERBOSE = nil; Array.new(3) { Ractor.new { Array.new(2000) { "x" * 3000 }.size } }' \
             '.map { _1.respond_to?(:take) ? _1.take : _1.value }',
    gc_stress: 'GC.stress = true; 10.times { Class.new { @a = "x" * 2000; def m = [@a] * 300 }.new.m }; GC.stress = false',
    wrong_unwind_tables: '50.times { Leaky.in_bad_code(3000); Leaky.in_handler }'
  }.each do |name, code|
    NEWEST.each do |ruby|
      define_method("test_#{name}_on_#{ruby.name}") do
        twin, target = Array.new(2) { start_driver(ruby) }
        attach(target, name == :stack_overflow ? '64K' : '256')
        assert_equal(*[twin, target].map { _1.ask(code) })
        target.ask('Leaky.leak(1, MEGABYTE); 1')
        assert_includes native_rows(target.pid).map { [_1['retained_bytes'], *methods_of(_1).first(2)] },
                        [MEGABYTE, 'leak_one', 'leak']
        memprof!('detach', target.pid)
        assert_equal [0, 0], [twin, target].map { _1.finish.exitstatus }
      end
    end
  end

  # Only the address of libc's build id changes, so its headers still look right.
  def test_addresses_in_the_shared_log_of_modules_are_not_followed
    target = start_driver
    attach(target)
    start = File.readlines("/proc/#{target.pid}/maps").grep(/memfd:memprof/).first.hex
    libc = File.readlines("/proc/#{target.pid}/maps").grep(/libc\.so/).first.hex
    File.open("/proc/#{target.pid}/mem", 'r+b') do |memory|
      words = memory.pread(1 << 16, start).unpack('Q*')
      build_ids = words.each_index.select { (libc + 0x100...libc + 0x1000).cover?(words[_1]) }
      refute_empty build_ids
      build_ids.each { memory.pwrite([8].pack('Q'), start + (8 * _1)) }
    end
    assert_equal '1111111111', target.ask('Leaky.leak(2, MEGABYTE); Leaky.results')
  end

  as_each_user :a_killed_process_keeps_its_native_stacks do
    target = start_driver
    attach(target)
    target.ask('Leaky.leak(2, MEGABYTE)')
    target.kill
    assert_equal 2 * MEGABYTE, bytes_with(native_rows(target.pid), 'leak_one')
  end

  as_each_user :maps_is_killed_while_it_holds_a_thread do
    target = start_driver
    target.ask('Leaky.start_spinning')
    spinner = Dir.children("/proc/#{target.pid}/task").last.to_i # They are listed in the order of their birth.
    stack = maps(target, '--regions')['regions'].select { _1['name'] == "thread #{spinner}" }.last['start']
    assert_keeps_state(target.pid) do
      assert_equal [9, 9], [1, 2].map { memprof('maps', target.pid, stack, fault: "kill-at-#{_1}").status }
                                 .map { _1.termsig || (_1.exitstatus - 128) }
    end
    wait_until('the thread runs') { File.read("/proc/#{target.pid}/task/#{spinner}/stat").include?(') R ') }
    assert_equal '2', target.ask('1 + 1')
  end
end
