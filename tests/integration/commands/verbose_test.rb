require 'fcntl'
require_relative '../support/on_request'
require_relative '../support/terminal_test_case'

# --verbose, and the keeper's log.
class VerboseTest < TerminalTestCase
  include OnRequest

  LINE = /\[\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z\] /
  LOGGED = /^memprof: #{LINE}.*\n/
  F_SETPIPE_SZ = 1031

  def verbose(command, *arguments)
    result = memprof!(command, '--verbose', *arguments)
    version, command_line = result.err.lines
    assert_match(/\Amemprof: #{LINE}memprof \d\S+ on Linux #{Regexp.escape(`uname -r`.chomp)} /, version)
    assert_match(/\Amemprof: #{LINE}command line: memprof #{command} --verbose/, command_line)
    result
  end

  def test_every_command_logs_and_says_the_same
    pid = start_idle.pid
    saved, dump, sum = %w[saved dump sum].map { "#{folder}/#{_1}" }
    [['attach', pid], ['reset', pid], ['dump', pid, '-o', dump], ['detach', pid, '-o', saved]].each do |arguments|
      assert_empty verbose(*arguments).out
    end
    [['report', saved], ['diff', saved, saved], ['merge', saved, '-o', sum], ['inspect', pid], ['why', dump, 'Class'],
     ['leaks', dump, dump]].each do |arguments|
      plain = memprof!(*arguments)
      logged = verbose(*arguments)
      assert_equal [plain.out, plain.err], [logged.out, logged.err.gsub(LOGGED, '')]
    end
    assert_equal "hello\n", verbose('run', '--', *Rubies::DEBIAN.command, '--disable-gems', '-e', 'puts :hello').out
    [['list'], ['maps', pid], ['leaks', pid, '--duration', '10ms']].each do |arguments|
      assert_equal 1, JSON.parse(verbose(*arguments, '--format', 'json').out)['memprof']
    end
  end

  def test_top_logs_once_the_screen_is_closed
    open_terminal(MEMPROF, 'top', start_recorded.pid.to_s, '--verbose', columns: 200, lines: 200)
    await_screen(/RSS/)
    refute_match LINE, screen
    press 'q'
    assert_ends(/#{LINE}using the existing recording/)
  end

  def test_the_log_is_escaped
    err = memprof('report', '--verbose', "a\e[2J\nb").err
    assert_includes err, "report --verbose 'a\\x1B[2J\\x0Ab'\n"
    refute_includes err, "\e"
  end

  def spawn_memprof(*arguments, **options) = Process.detach(spawn(memprof_env, MEMPROF, *arguments.map(&:to_s), **options))

  def blocked_on_log?(pid)
    File.read("/proc/#{pid}/syscall").start_with?('1 0x2 ')
  rescue Errno::ENOENT, Errno::ESRCH
    false
  end

  # In packet mode a pipe of one page holds one line, so memprof blocks at each line until the one before is read.
  def test_a_blocked_log_does_not_hold_the_target
    target = start_idle
    [['attach', target.pid], ['dump', target.pid, '-o', "#{folder}/dump"], ['detach', target.pid]].each do |arguments|
      IO.pipe do |reader, writer|
        writer.fcntl(F_SETPIPE_SZ, 4096)
        writer.fcntl(Fcntl::F_SETFL, File::DIRECT)
        command = spawn_memprof(*arguments, '--verbose', err: writer)
        waits = 0
        while wait_until('memprof blocks or ends') { command.join(0) ? :ended : blocked_on_log?(command.pid) } != :ended
          assert_equal 'done', target.ask(1)
          waits += 1
          reader.read_nonblock(4096, exception: false)
        end
        assert_operator waits, :>, 2
        assert_predicate command.value, :success?
      end
    end
  end

  def test_a_blocked_log_does_not_hold_the_program_of_run
    script = 'trap(:USR1) { puts :signalled }; $stdout.sync = true; Process.kill(:USR1, $$); $stdin.read'
    program = ['sh', '-c', 'exec "$@"', 'sh', *Rubies::DEBIAN.command, '--disable-gems', '-e', script]
    IO.pipe do |reader, writer|
      # The pipe holds two lines, and those come before the program is started.
      writer.fcntl(F_SETPIPE_SZ, 2 * 4096)
      writer.fcntl(Fcntl::F_SETFL, File::DIRECT)
      IO.popen([memprof_env, MEMPROF, 'run', '--verbose', '--', *program], 'r+', err: writer) do |run|
        writer.close
        begin
          assert_equal "signalled\n", run.wait_readable(Target::TIMEOUT) && run.gets
          wait_until('the log has blocked') { Dir.children("/proc/#{run.pid}/task").any? { blocked_on_log?(_1) } }
        ensure
          run.close_write
          log = reader.read
        end
        assert_match(/#{LINE}starting recording.*#{LINE}the program ended/m, log)
      end
      assert_predicate Process.last_status, :success?
    end
  end

  def keeper_log = File.read(wait_until('the keeper logs') { Dir.glob("#{state_folder}/*.log").first })

  def test_the_keeper_logs_its_start_its_troubles_and_its_end
    FileUtils.mkdir("#{folder}/out")
    target = start_recorded('-o', "#{folder}/out/profile")
    File.rename("#{folder}/out", "#{folder}/away")
    wait_until('a checkpoint fails') { keeper_log.include?('skipping checkpoints: saving: ') }
    File.rename("#{folder}/away", "#{folder}/out")
    wait_until('a checkpoint is saved') { keeper_log.match?(/checkpoints: saving.*saved a checkpoint again/m) }
    target.kill
    wait_until('the keeper has ended') { keepers.empty? }
    assert_match(/\A#{LINE}memprof \d.*of process #{target.pid} .*the tables may grow.*has exited.*the keeper ended\n\z/m, keeper_log)
    assert_empty keeper_log.lines.grep_v(/\A#{LINE}/)
  end

  def test_the_keepers_log_goes_with_its_recording
    memprof!('leaks', start_idle.pid, '--duration', '10ms')
    assert_empty Dir.children(state_folder)
  end
end
