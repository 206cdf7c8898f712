require_relative '../support/fault_test_case'
require_relative '../support/commanded'

# The hooks with which `leaks` records stores come and go without harm.
class StoreHooksTest < FaultTestCase
  include Commanded

  STORING = 'heap/storing.rb'.freeze
  RUNS = Integer(ENV.fetch('MEMPROF_SOAK_STARVED_RUNS', 1))
  NEWEST = Rubies::ALL.select { _1.name.start_with?(Rubies::NEWEST_NAME) }.freeze

  # Yields the pid of a `leaks` that has put its hooks in.
  def while_hooked(target, **options)
    reader, writer = IO.pipe
    pid = memprof_in_background('leaks', target.pid, '--duration', '1h', err: writer, **options)
    writer.close
    assert_match(/\AWatching/, Timeout.timeout(Target::TIMEOUT) { reader.gets })
    yield pid
  ensure
    reader.close
  end

  def assert_sound_while_starved(ruby, *arguments)
    start(['sh', '-c', 'while :; do :; done'], through: ONE_CPU, ready: false)
    target = start_ruby(STORING, *arguments, ruby:, through: ONE_CPU)
    code = code_of(target.pid)
    RUNS.times do
      while_hooked(target, through: ONE_CPU) do |pid|
        (%w[compact verify compact] + (arguments.empty? ? %w[fork] : [])).each { assert_equal 'sound', target.ask(_1) }
        Process.kill(:INT, pid)
        assert_predicate await(pid), :success?
      end
      assert_equal 'sound', target.ask('compact')
      assert_code code, target.pid
    end
  end

  [Rubies::DEBIAN, *Rubies::ALL.select { _1.name == 'conda-2.7' }, *NEWEST].each do |ruby|
    as_each_user("compaction_on_a_starved_cpu_on_#{ruby.name}", [TestUser::PRESENT]) { assert_sound_while_starved(ruby) }
  end

  NEWEST.reject(&:yjit?).each do |ruby|
    as_each_user "ractors_on_a_starved_cpu_on_#{ruby.name}", [TestUser::PRESENT] do
      assert_sound_while_starved(ruby, 'ractors')
    end
  end

  as_each_user 'under_gc_stress', [TestUser::PRESENT] do
    target = start_ruby(STORING, ruby: QUICK_RUBY)
    while_hooked(target) { assert_equal 'sound', target.ask('stress') }
  end

  as_each_user 'another_recording_goes_on_as_it_was' do
    unharmed('busy') do |target|
      original = code_of(target.pid)
      memprof!('attach', target.pid)
      attached = code_of(target.pid)
      %i[INT KILL].each do |signal|
        while_hooked(target) do |pid|
          refute_equal attached, code_of(target.pid), 'no store is hooked'
          allocate(target, 500)
          Process.kill(signal, pid)
          await(pid)
        end
        wait_until('the hooks on stores are gone') { code_of(target.pid) == attached }
      end
      while_hooked(target) { assert_detach_restores original, target.pid }
      assert_equal 1000, counted(report(target.pid))
    end
  end

  as_root 'no_source_is_shown_that_the_target_may_not_read', because: 'the target is another user' do
    user = TestUser::ALL.last
    File.chmod(0o755, folder)
    { 'closed' => 0o700, 'open' => 0o755 }.each do |name, mode|
      Dir.mkdir("#{folder}/#{name}", mode)
      File.write("#{folder}/#{name}/code.rb", "text of #{name}\n", perm: 0o644)
    end
    target = start([*user.prefix, *QUICK_RUBY.command, '-e', <<~RUBY])
      $stdout.sync = true
      LISTS = { 'closed' => OF_CLOSED = [], 'open' => OF_OPEN = [] }
      puts 'ready'
      gets
      LISTS.each { |name, list| eval('500.times { list << [] }', binding, "#{folder}/\#{name}/code.rb") }
      puts 'done'
      gets
    RUBY
    while_hooked(target, out: output = "#{folder}/leaks.txt") do |pid|
      target.ask
      Process.kill(:INT, pid)
      await(pid)
    end
    assert_match %r{closed/code\.rb:1$}, File.read(output)
    assert_equal ['text of open'], File.read(output).scan(/text of \w+/).uniq
  end

  as_each_user 'killed_at_each_step' do
    unharmed('busy') do |target|
      code = code_of(target.pid)
      steps = EVERY_STEP ? 1.step : (1 + 5 * TestUser::ALL.index(user)).step(by: 11 * STRIDE)
      last = steps.find do |step|
        memprof!('attach', target.pid)
        result = memprof('leaks', target.pid, '--duration', '1ms', fault: "kill-at-#{step}")
        allocate(target, 10)
        memprof!('detach', target.pid)
        assert_equal 10, counted(report(target.pid)), "step #{step}"
        assert_code code, target.pid, "step #{step}"
        result.status.success?
      end
      assert_operator last, :>, 30, 'memprof has too few steps'
    end
  end
end
