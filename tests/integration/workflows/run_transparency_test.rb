require 'pty'
require 'shellwords'
require_relative '../support/integration_test_case'
require_relative '../support/launching'

# A program under `memprof run` behaves, and looks to its parent, as it would alone.
class RunTransparencyTest < IntegrationTestCase
  include Launching

  def test_exit_status
    [0, 1, 2, 77, 255].each do |code|
      assert_equal code, memprof('run', '--', 'ruby', '--disable-gems', '-e', "exit #{code}").status.exitstatus
    end
  end

  def test_commands_that_cannot_be_run
    File.write(plain = File.join(folder, 'plain'), '')
    { 'no-such-command' => 127, plain => 126, folder => 126 }.each do |command, code|
      result = memprof('run', '--', command)
      assert_equal [code, ''], [result.status.exitstatus, result.out]
      assert_includes result.err, "cannot run #{command}"
    end
  end

  def test_a_bad_output_is_refused_before_the_program_starts
    result = memprof('run', '-o', File.join(folder, 'missing/file'), '--', 'echo', 'started')
    assert_equal [1, ''], [result.status.exitstatus, result.out]
  end

  def test_signals_are_passed_on
    run, = launch
    %w[HUP USR1 USR2 QUIT WINCH].each do |name|
      Process.kill(name, run.pid)
      assert_equal name, run.read_line
    end
  end

  { 'TERM' => :memprof, 'INT' => :memprof, 'KILL' => :program }.each do |name, receiver|
    define_method("test_death_by_#{name}") do
      run, pid = launch
      Process.kill(name, receiver == :memprof ? run.pid : pid)
      wait_until('memprof has ended') { state_of(run.pid) == 'Z' }
      assert_equal Signal.list[name], run.finish.termsig
      assert_equal 1234, allocated(report(pid), 'first')
    end
  end

  def test_streams_and_arguments_are_untouched
    bytes = Random.new(1).bytes(200_000)
    code = 'STDOUT.binmode.write(STDIN.binmode.read, ARGV.inspect); warn "own"'
    result = memprof!('run', '--', 'ruby', '-e', code, '--', '-o', '', 'a b', stdin_data: bytes, binmode: true)
    assert_equal "#{bytes}#{['-o', '', 'a b'].inspect}".b, result.out
    assert_equal ["own\n"], result.err.lines.grep_v(/\Amemprof: /)
  end

  def test_signal_mask_dispositions_descriptors_and_environment_are_inherited
    code = 'puts File.read("/proc/self/status").lines.grep(/^Sig(Blk|Ign)/), Dir.children("/proc/self/fd").size, ENV.sort'
    [[], %w[--block-signal=USR1,TERM --ignore-signal=HUP,PIPE,CHLD]].each do |settings|
      [['ruby', '-e', code], %w[grep -E ^Sig(Blk|Ign) /proc/self/status]].each do |command|
        through = ['env', *settings]
        alone = memprof!(*command.drop(1), through:, program: command.first)
        assert_equal alone.out, memprof!('run', '--', *command, through:).out
      end
    end
  end

  def test_closed_standard_streams_stay_closed
    script = "exec \"$@\" <&- >&-"
    check = 'test ! -e /proc/self/fd/0 && test ! -e /proc/self/fd/1'
    assert_equal 0, memprof('run', '--', 'sh', '-c', check, through: ['sh', '-c', script, 'sh']).status.exitstatus
  end

  def test_stop_and_continue
    run, pid = launch
    Process.kill(:STOP, pid)
    wait_until('it is stopped') { state_of(pid).casecmp?('t') }
    Process.kill(:CONT, pid)
    assert_equal '3', run.ask('keep 3')
  end

  def suspend(run, pid)
    Process.kill(:TSTP, run.pid)
    wait_until('both are stopped') { [run.pid, pid].all? { state_of(_1).casecmp?('t') } }
  end

  def test_a_suspended_program_does_not_depend_on_memprof
    run, pid = launch
    suspend run, pid
    memprof!('detach', pid)
    Process.kill(:CONT, pid)
    assert_equal '3', run.ask('keep 3')
  end

  def test_exec_is_followed_after_a_suspension
    run, pid = launch
    suspend run, pid
    Process.kill(:CONT, run.pid)
    wait_until('it is traced again') { File.read("/proc/#{pid}/status").match?(/^TracerPid:\s+#{run.pid}$/) }
    run.ask("exec #{PROGRAM.join(' ')}")
    run.ask('keep 3')
    assert_equal 3, allocated(report(pid), 'later')
  end

  def test_job_control_in_a_terminal
    in_terminal do
      type "#{[MEMPROF, 'run', '--', *PROGRAM].shelljoin}\n", expect: /^ready/
      @program = type("pid\n", expect: /^(\d+)\r/)[1].to_i
      suspend_and_resume
      memprof!('detach', @program)
      suspend_and_resume
      type "trap INT\n", expect: /DEFAULT/
      type "\C-c", expect: /INT\r/
      refute_match(/INT/, type("keep 42\n", expect: /^42\r/).pre_match, 'Ctrl-C arrived twice')
      type "exit 5\n", expect: /PROMPT/
      type "echo status $?\n", expect: /status 5.*PROMPT/m

      type "#{[MEMPROF, 'run', '--', *PROGRAM].shelljoin}\n", expect: /^ready/
      type "\C-c", expect: /Interrupt.*profile is saved.*PROMPT/m
      type "echo status $?\n", expect: /status 130/
    end
  end

  def suspend_and_resume
    type "\C-z", expect: /Stopped.*PROMPT/m
    wait_until('the program has stopped') { state_of(@program).match?(/t/i) }
    type "fg\n", expect: /launched.rb/
    type "keep 31\n", expect: /^31\r/
  end

  def in_terminal
    env = { 'MEMPROF_HOME' => state_folder, 'PS1' => 'PROMPT ', 'TERM' => 'dumb', 'HISTFILE' => '', 'LC_ALL' => 'C' }
    env.merge!(sanitizer_options)
    @screen, @keyboard, shell = PTY.spawn(env, 'env', '--default-signal', 'bash', '--norc', '--noediting', '-i')
    @unread = +''
    type '', expect: /PROMPT/
    yield
  ensure
    # The hang-up ends the shell and its jobs.
    [@screen, @keyboard].each(&:close)
    Process.wait(shell)
  end

  def type(keys, expect:)
    @keyboard.write(keys)
    until (match = @unread.match(expect))
      @screen.wait_readable(Target::TIMEOUT) or flunk "no #{expect.inspect} in #{@unread.inspect}"
      @unread += @screen.readpartial(4096)
    end
    @unread = match.post_match
    match
  end
end
