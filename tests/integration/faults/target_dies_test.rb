require_relative '../support/fault_test_case'
require_relative '../support/commanded'

# The target ends, in every way, while it is recorded or being attached.
class TargetDiesTest < FaultTestCase
  include Commanded

  # What each command gives: last words, exit status and signal. After its report of a crash, Ruby 3.1
  # aborts, and Ruby 3.3 raises the signal again.
  CRASH = Signal.list.fetch(Rubies::DEBIAN.series < 303 ? 'ABRT' : 'SEGV')
  ENDINGS = { 'exit' => ['', 3, nil], 'exit!' => ['', 4, nil], 'raise' => ['', 1, nil], 'crash' => ['', nil, CRASH],
              'kill' => ['', nil, 9], 'exec' => ["replaced\n", 7, nil],
              'exec-in-thread' => ["replaced\n", 7, nil] }.freeze

  def assert_ends_as(ending, target, message = ending)
    status = target.finish
    assert_equal ENDINGS.fetch(ending), [target.output.read, status.exitstatus, status.termsig], message
  end

  def assert_complete(count, pid)
    result = memprof!('report', pid, '--format', 'json')
    report = JSON.parse(result.out)
    assert_equal ['exited', count], [report.dig('process', 'state'), counted(report)]
    refute_match(/incomplete/, result.err + result.out)
  end

  def test_a_crash_ends_the_same_without_memprof
    assert_ends_as 'crash', start_commanded('busy').tap { _1.tell('crash') }
  end

  ENDINGS.each_key do |ending|
    as_each_user "#{ending}_while_recording" do
      target = start_commanded('busy')
      memprof!('attach', target.pid)
      target.tell("allocate 12345\n#{ending}")
      assert_equal 'allocated 12345', target.read_line
      assert_ends_as ending, target
      assert_complete 12_345, target.pid
      assert_match(/has exited/, memprof('detach', target.pid).err)
    end
  end

  as_each_user 'new_program_is_not_taken_for_the_old' do
    target = start_commanded
    memprof!('attach', target.pid)
    allocate(target, 500)
    assert_equal 'replaced', target.ask('exec-in-thread')
    assert_keeps_state(target.pid) do
      assert_complete 500, target.pid
      assert_equal 1, memprof('detach', target.pid).status.exitstatus
    end
    assert_equal 7, target.finish.exitstatus
  end

  # Gives what memprof said, having stood still at that step while the block ran.
  def interrupted(command, target, step)
    messages = "#{folder}/messages"
    pid = memprof_in_background(command, target.pid, fault: "freeze-at-#{step}", err: messages)
    return unless await(pid, Process::WUNTRACED).stopped?

    yield
    Process.kill(:CONT, pid)
    assert_includes [0, 1], await(pid).exitstatus
    File.read(messages)
  end

  GONE = /has exited|no such process|is not Ruby|Recording process|Detached from/

  # At the first step its threads are traced, but still running.
  ENDINGS.each_key do |ending|
    as_each_user "#{ending}_during_attach" do
      target = start_commanded('busy')
      said = interrupted('attach', target, 1) do
        target.tell(ending)
        wait_until('it has begun to end') { ProcessState.run_states(target.pid).intersect?(%w[Z t]) }
      end
      assert_match GONE, said
      assert_ends_as ending, target
    end
  end

  as_each_user 'killed_at_steps_of_attach' do
    last = sampled_steps.find do |step|
      target = start_commanded('busy')
      said = interrupted('attach', target, step) { Process.kill(:KILL, target.pid) }
      next target.kill unless said

      assert_match GONE, said, "step #{step}"
      assert_ends_as 'kill', target, "step #{step}"
      assert_complete nil, target.pid if said.include?('Recording')
      false
    end
    assert_operator last, :>, 50
  end

  as_each_user 'killed_so_that_the_keeper_ends_at_once' do
    target = start_commanded
    pid = memprof_in_background('attach', target.pid, fault: 'freeze-around-keeper', err: "#{folder}/messages")
    assert_predicate await(pid, Process::WUNTRACED), :stopped?
    target.tell('kill')
    target.finish
    Process.kill(:CONT, pid)
    assert_predicate await(pid, Process::WUNTRACED), :stopped?
    keeper = File.read("/proc/#{pid}/task/#{pid}/children").to_i
    wait_until('the keeper has ended') { ProcessState.run_states(keeper) == %w[Z] }
    Process.kill(:CONT, pid)
    assert_equal 1, await(pid).exitstatus
    assert_match(/process #{target.pid} has exited/, File.read("#{folder}/messages"))
  end

  as_each_user 'killed_at_steps_of_detach' do
    last = sampled_steps.find do |step|
      target = start_commanded('busy')
      memprof!('attach', target.pid)
      allocate(target, 500)
      said = interrupted('detach', target, step) { Process.kill(:KILL, target.pid) }
      next target.kill unless said

      assert_match GONE, said, "step #{step}"
      assert_ends_as 'kill', target, "step #{step}"
      assert_equal 500, counted(report(target.pid)), "step #{step}"
      false
    end
    assert_operator last, :>, 15
  end

  %w[kill exec].each do |ending|
    as_each_user "last_checkpoint_after_the_keeper_and_then_#{ending}" do
      target = start_commanded
      memprof!('attach', target.pid, '-o', profile = "#{folder}/profile")
      allocate(target, 100)
      wait_until('a checkpoint has them') { counted(report(profile)) == 100 }
      kill_keeper
      allocate(target, 200)
      target.tell(ending)
      ending == 'exec' ? target.read_line : target.finish

      report = report(target.pid)
      assert_equal ['exited', 100], [report.dig('process', 'state'), counted(report)]
      assert_match(/incomplete.*last checkpoint/, memprof!('report', target.pid).then { _1.out + _1.err })
    end
  end

  # It holds the lock that the keeper wants before it saves.
  as_each_user 'killed_while_memprof_is_suspended' do
    target = start_commanded
    pid = memprof_in_background('attach', target.pid, fault: 'stop-at-1')
    assert_predicate await(pid, Process::WUNTRACED), :stopped?
    wait_until('the keeper has the target open') do
      keepers.any? { ProcessState.of(_1)&.fetch(:descriptors)&.value?("/proc/#{target.pid}/mem") }
    end
    allocate(target, 500)
    target.tell('kill')
    target.finish
    assert_complete 500, target.pid
  end
end
