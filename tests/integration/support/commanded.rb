# Checks on tests/targets/commanded.rb, for a FaultTestCase.
module Commanded
  SCRIPT = 'commanded.rb'.freeze
  LOADS = %w[idle busy].freeze
  # Starting without RubyGems is several times quicker.
  QUICK_RUBY = Rubies::DEBIAN.dup.tap do |ruby|
    ruby.name = 'debian-without-gems'
    ruby.command += ['--disable-gems']
  end.freeze

  # scripts/soak sets this, for the long form of the tests.
  EVERY_STEP = ENV.key?('MEMPROF_EVERY_STEP')

  # Without it, memprof is killed at one step in so many. The plain scripts/test takes fewer still.
  STRIDE = Integer(ENV.fetch('MEMPROF_STEP_STRIDE', 5))

  def sampled_steps = EVERY_STEP ? 1.step : (1 + 3 * TestUser::ALL.index(user)).step(by: 7)

  def start_commanded(*arguments, **options) = start_ruby(SCRIPT, *arguments, ruby: QUICK_RUBY, **options)

  def unharmed(*arguments, ruby: QUICK_RUBY, &block) = assert_unharmed(SCRIPT, *arguments, ruby: ruby, &block)

  def allocate(target, count) = assert_equal("allocated #{count}", target.ask("allocate #{count}"))

  def counted(report, script = SCRIPT) = site(report, script, 'counted', 'Counted')&.fetch('allocated')

  def assert_attach_counts_exactly(target, message = nil)
    memprof!('attach', target.pid)
    allocate(target, 1000)
    memprof!('detach', target.pid)
    assert_equal 1000, counted(report(target.pid)), message
  end

  # The bytes of each private mapping of a file that the process cannot write to, by address.
  def code_of(pid)
    File.open("/proc/#{pid}/mem", 'rb') do |memory|
      File.foreach("/proc/#{pid}/maps").grep(%r{\A\S+ r-.p .* /}).to_h do |line|
        from, to = line[/\S+/].split('-').map(&:hex)
        [line, memory.pread(to - from, from)]
      end
    end
  end

  def assert_code(expected, pid, message = nil)
    actual = code_of(pid)
    assert_empty (expected.keys | actual.keys).reject { expected[_1] == actual[_1] }, message
    actual.each_value(&:clear) # Megabytes that await a GC make each fork slower.
  end

  # After a memprof that was killed, there may be nothing to detach.
  def assert_detach_restores(code, pid, message = nil)
    result = memprof('detach', pid)
    assert result.status.success? || result.err.include?('is not attached'), "#{message}: #{result.err}"
    assert_code code, pid, message
  end

  # Starts memprof and gives its pid. It ends with the test.
  def memprof_in_background(*arguments, fault: nil, through: [], **redirections)
    command = [*through, *user.tracer_prefix, user.reach(IntegrationTestCase::MEMPROF), *arguments.map(&:to_s)]
    env = { **memprof_env, 'MEMPROF_FAULT' => fault }
    options = { out: File::NULL, err: File::NULL, chdir: folder, pgroup: true, **redirections }
    Process.spawn(env, *command, **options).tap { (@in_background ||= []) << _1 }
  end

  # Its status once it has exited or, with Process::WUNTRACED, stopped.
  def await(pid, flags = 0)
    status = Timeout.timeout(Target::TIMEOUT) { Process.wait2(pid, flags)[1] }
    @in_background.delete(pid) unless status.stopped?
    status
  end

  def before_teardown
    @in_background&.dup&.each { Process.kill(:KILL, _1) && await(_1) }
    super
  end

  def kill_keeper
    keeper = wait_until('there is one keeper') { keepers.then { _1.first if _1.one? } }
    Process.kill(:KILL, keeper)
    wait_until('the keeper has died') do
      ProcessState.run_states(keeper).all?('Z')
    rescue Errno::ENOENT, Errno::ESRCH
      true
    end
  end

  def stop(pid)
    Process.kill(:STOP, pid)
    await_stopped(pid)
  end

  def await_stopped(pid) = wait_until("process #{pid} is stopped") { ProcessState.run_states(pid).uniq == ['T'] }
end
