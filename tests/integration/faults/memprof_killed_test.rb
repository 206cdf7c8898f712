require_relative '../support/fault_test_case'
require_relative '../support/commanded'

# SIGKILL at each step that changes the target, and at random times.
class MemprofKilledTest < FaultTestCase
  include Commanded

  # After these it makes no difference whose slack was used.
  STEPS_IN_SLACK = 16

  # The users and loads share the steps out between them. With MEMPROF_EVERY_STEP each takes all.
  def steps(load)
    return 1.step if EVERY_STEP

    shares = TestUser::ALL.product(LOADS)
    (shares.index([user, load]) + 1).step(by: shares.size * STRIDE)
  end

  # Yields steps until the block says that memprof got through alive.
  def each_step(load, at_least:)
    assert_operator steps(load).find { !yield(_1) }, :>, at_least, 'memprof has too few steps'
  end

  def killed?(command, target, *faults)
    result = memprof(command, target.pid, fault: faults.join(','))
    # timeout(1) dies as its command did, or exits as a shell would.
    killed = result.status.termsig == 9 || result.status.exitstatus == 128 + 9
    assert killed || result.status.success?, "#{faults}: #{result.err}"
    killed
  end

  def assert_recovers(target, code, step)
    allocate(target, 10)
    FileUtils.rm_rf(state_folder) if (step / 4).odd?
    assert_detach_restores code, target.pid, "step #{step}"
    assert_attach_counts_exactly target, "step #{step}"
    assert_code code, target.pid, "step #{step}"
  end

  def kill_first_attach(load, step, *faults)
    killed = nil
    unharmed(load) do |target|
      code = code_of(target.pid)
      killed = killed?('attach', target, *faults, "kill-at-#{step}")
      assert_recovers target, code, step
    end
    killed
  end

  LOADS.each do |load|
    as_each_user "first_attach_when_#{load}" do
      each_step(load, at_least: 50) { kill_first_attach(load, _1) }
    end

    as_each_user "first_attach_from_a_library_when_#{load}" do
      each_step(load, at_least: STEPS_IN_SLACK) do |step|
        (step <= STEPS_IN_SLACK || EVERY_STEP) && kill_first_attach(load, step, 'no-program-slack')
      end
    end

    as_each_user "repeated_attach_when_#{load}" do
      unharmed(load) do |target|
        code = code_of(target.pid)
        assert_attach_counts_exactly target
        each_step(load, at_least: 25) do |step|
          killed?('attach', target, "kill-at-#{step}").tap { assert_recovers target, code, step }
        end
      end
    end

    as_each_user "detach_when_#{load}" do
      unharmed(load) do |target|
        code = code_of(target.pid)
        each_step(load, at_least: 15) do |step|
          memprof!('attach', target.pid)
          allocate(target, 100 + step)
          killed = killed?('detach', target, "kill-at-#{step}")
          assert_equal 100 + step, counted(report(target.pid)), "step #{step}"
          assert_recovers target, code, step
          killed
        end
      end
    end

    as_each_user "at_random_times_when_#{load}" do
      random = Random.new(LOADS.index(load) * 2 + TestUser::ALL.index(user))
      unharmed(load) do |target|
        code = code_of(target.pid)
        durations = %w[attach detach].to_h { |command| [command, seconds_for { memprof!(command, target.pid) }] }
        (EVERY_STEP ? 100 : 4).times do |round|
          durations.each do |command, duration|
            pid = memprof_in_background(command, target.pid)
            sleep duration * random.rand(0.3..1.1)
            Process.kill(:KILL, pid)
            await(pid)
          end
          assert_recovers target, code, round
        end
      end
    end
  end

  def seconds_for = now.then { |began| yield && now - began }

  # The routine that the killed one began is still to run, and must not run under a new recording.
  as_each_user 'attach_to_a_stopped_target', [TestUser::ALL.last] do
    unharmed do |target|
      code = code_of(target.pid)
      assert_attach_counts_exactly target
      (1..).find do |step|
        stop(target.pid)
        assert killed?('attach', target, "kill-at-#{step}")
        await_stopped(target.pid)
        next true if ProcessState.status(target.pid)['SigBlk'].hex.nonzero?

        Process.kill(:CONT, target.pid)
        allocate(target, 10)
        false
      end

      assert_match(/has yet to finish/, json('inspect', target.pid)['obstacle'])
      refused = memprof('attach', target.pid)
      await_stopped(target.pid)
      Process.kill(:CONT, target.pid)
      allocate(target, 10)
      assert_match(/has yet to finish what an interrupted memprof began/, refused.err)
      assert_attach_counts_exactly target
      assert_code code, target.pid
    end
  end

  # A thread that is still inside a hook would get SIGBUS from a mapping with no file behind it.
  as_each_user 'attach_leaves_no_mapping_that_faults' do
    unharmed do |target|
      assert_attach_counts_exactly target
      (5..14).each do |step|
        assert killed?('attach', target, "kill-at-#{step}")
        allocate(target, 10)
        File.foreach("/proc/#{target.pid}/maps").grep(/memfd:memprof/) do |line|
          assert_equal 1, File.binread("/proc/#{target.pid}/mem", 1, line.hex).size
        end
      end
    end
  end
end
