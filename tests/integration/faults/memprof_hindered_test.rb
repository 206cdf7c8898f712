require 'fcntl'
require_relative '../support/fault_test_case'
require_relative '../support/commanded'

# memprof loses its keeper, has a rival, is suspended or interrupted, or cannot print.
class MemprofHinderedTest < FaultTestCase
  include Commanded

  as_each_user 'keeper_killed' do
    unharmed do |target|
      code = code_of(target.pid)
      memprof!('attach', target.pid)
      allocate(target, 100)
      kill_keeper
      allocate(target, 200)
      assert_match(/keeper of process #{target.pid} is gone/, memprof!('report', target.pid).err)
      assert_equal 300, counted(report(target.pid))
      memprof!('detach', target.pid)
      assert_code code, target.pid
      assert_equal 300, counted(report(target.pid))
      assert_attach_counts_exactly target
    end
  end

  as_each_user 'keeper_killed_and_state_folder_gone' do
    unharmed do |target|
      code = code_of(target.pid)
      memprof!('attach', target.pid)
      kill_keeper
      FileUtils.rm_rf(state_folder)
      allocate(target, 200)
      memprof!('detach', target.pid)
      assert_code code, target.pid
      assert_equal 200, counted(report(target.pid))
    end
  end

  def at_once(target, *commands, **options)
    commands.map { |command| Thread.new { memprof(command, target.pid, **options) } }.map(&:value)
  end

  def assert_one_wins(results, refusal)
    losers = results.reject { _1.status.success? }
    assert_equal 1, losers.size, results.map(&:err).join
    assert_match refusal, losers.first.err
  end

  as_each_user 'two_at_once' do
    unharmed('busy') do |target|
      code = code_of(target.pid)
      2.times do
        assert_one_wins at_once(target, 'attach', 'attach'), /already attached/
        allocate(target, 500)
        assert_one_wins at_once(target, 'detach', 'detach'), /is not attached/
        assert_code code, target.pid
        assert_equal 500, counted(report(target.pid))

        at_once(target, 'attach', 'detach')
        assert_detach_restores code, target.pid
      end
    end
  end

  as_each_user 'two_at_once_with_different_state_folders' do
    unharmed do |target|
      code = code_of(target.pid)
      rival = Thread.new { memprof('attach', target.pid, env: { 'MEMPROF_HOME' => "#{folder}/other" }) }
      assert_one_wins [memprof('attach', target.pid), rival.value], /already attached/
      allocate(target, 500)
      memprof!('detach', target.pid)
      assert_code code, target.pid
      assert_equal 500, counted(report(target.pid))
    end
  end

  # Whether it was suspended. The target has to answer meanwhile.
  def suspended?(command, target, step)
    pid = memprof_in_background(command, target.pid, fault: "stop-at-#{step}")
    status = await(pid, Process::WUNTRACED)
    suspended = status.stopped?
    if suspended
      allocate(target, 1)
      assert_equal ['0'], ProcessState.threads(target.pid).map { ProcessState.status(_1)['TracerPid'] }.uniq
      Process.kill(:CONT, pid)
      status = await(pid)
    end
    assert_predicate status, :success?
    suspended
  end

  as_each_user 'ctrl_z' do
    unharmed do |target|
      code = code_of(target.pid)
      last = sampled_steps.find { |step| %w[attach detach].map { suspended?(_1, target, step) }.none? }
      assert_operator last, :>, 25
      assert_code code, target.pid
    end
  end

  # Once the gate is closed, a detach that stopped short would leave its hooks behind.
  as_each_user 'ctrl_z_during_detach_takes_effect_at_the_end' do
    unharmed do |target|
      code = code_of(target.pid)
      memprof!('attach', target.pid)
      assert_predicate await(memprof_in_background('detach', target.pid, fault: 'stop-at-1'), Process::WUNTRACED),
                       :stopped?
      assert_code code, target.pid
      assert_attach_counts_exactly target
    end
  end

  def full_pipe
    reader, writer = IO.pipe
    nil until writer.write_nonblock('.' * 4096, exception: false) == :wait_writable
    writer.fcntl(Fcntl::F_SETFL, 0)
    [reader, writer]
  end

  def writing?(pid) = File.read("/proc/#{pid}/syscall").match?(/\A1 0x[12] /)

  as_each_user 'blocked_output' do
    reader, writer = full_pipe
    unharmed do |target|
      code = code_of(target.pid)
      # Each is still blocked while the next runs. The second attach is blocked on its refusal.
      %w[attach attach report reset inspect detach].each do |command|
        pid = memprof_in_background(command, target.pid, out: writer, err: writer)
        wait_until("#{command} is blocked") { writing?(pid) }
        allocate(target, 100)
      end
      assert_code code, target.pid
      assert_equal 200, counted(report(target.pid))
    end
  ensure
    [reader, writer].each(&:close)
  end

  as_each_user 'closed_output' do
    unharmed do |target|
      code = code_of(target.pid)
      closed = { in: :close, out: :close, err: :close }
      assert_predicate await(memprof_in_background('attach', target.pid, **closed)), :success?
      allocate(target, 100)
      assert_predicate await(memprof_in_background('detach', target.pid, **closed)), :success?
      assert_code code, target.pid
      assert_equal 100, counted(report(target.pid))
    end
  end
end
