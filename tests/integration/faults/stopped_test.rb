require_relative '../support/fault_test_case'
require_relative '../support/commanded'

# A target that is stopped, and one with a thread that cannot be.
class StoppedTest < FaultTestCase
  include Commanded

  AGENT_CODE = (0x8000...0x38000).freeze # AREA_CODE to AREA_SIZE
  UNDO_LOG = 0x1000

  def run_while_stopped(target, *commands, **options)
    commands.each do |command|
      memprof!(command, target.pid, **options)
      await_stopped(target.pid)
    end
  end

  LOADS.each do |load|
    as_each_user "stays_stopped_when_#{load}" do
      unharmed(load) do |target|
        code = code_of(target.pid)
        stop(target.pid)
        target.tell('allocate 1000')
        run_while_stopped(target, 'attach', 'report', 'reset', 'detach', 'attach')
        assert_equal 0, report(target.pid).dig('objects', 'allocated')
        refute_predicate target.output, :ready?

        Process.kill(:CONT, target.pid)
        assert_equal 'allocated 1000', target.read_line
        stop(target.pid)
        run_while_stopped(target, 'detach')
        assert_equal 1000, counted(report(target.pid))
        assert_code code, target.pid
        Process.kill(:CONT, target.pid)
      end
    end
  end

  as_each_user 'stopped_or_continued_during_attach' do
    unharmed('busy') do |target|
      [1, 2, 5, 8, 11, 20].each do |step|
        %i[STOP CONT].each do |signal|
          pid = memprof_in_background('attach', target.pid, fault: "freeze-at-#{step}")
          assert_predicate await(pid, Process::WUNTRACED), :stopped?
          Process.kill(signal, target.pid)
          Process.kill(:CONT, pid)
          assert_predicate await(pid), :success?, "#{signal} at step #{step}"
          signal == :STOP ? await_stopped(target.pid) : allocate(target, 1)
          memprof!('detach', target.pid)
        end
      end
    end
  end

  def in_agent?(pid, address)
    File.foreach("/proc/#{pid}/maps").grep(/ r-xp 0+ 00:00 0\s*\z/).any? do |line|
      AGENT_CODE.cover?(address - (line.hex - UNDO_LOG))
    end
  end

  def place_of(pid)
    stack, pc = File.read("/proc/#{pid}/syscall").split.last(2).map(&:hex)
    return :the_agent if in_agent?(pid, pc)

    words = File.binread("/proc/#{pid}/mem", 32, stack).unpack('Q*')
    :a_call_from_the_agent if words.any? { in_agent?(pid, _1) }
  end

  def stop_in(place, pid)
    wait_until("it has stopped in #{place}") do
      stop(pid)
      place_of(pid) == place || !Process.kill(:CONT, pid)
    end
  end

  # Without a layout the agent calls Ruby in the middle of describing a site.
  [[:the_agent], [:a_call_from_the_agent], [:a_call_from_the_agent, 'no-builtin-layout']].each do |place, fault|
    as_each_user "stopped_in_#{[place, *fault].join('_with_')}" do
      unharmed do |target|
        code = code_of(target.pid)
        memprof!('attach', target.pid, fault: fault)
        (EVERY_STEP ? 30 : 2).times do
          assert_equal 'spinning', target.ask('spin')
          stop_in(place, target.pid)
          run_while_stopped(target, 'detach')
          assert_code code, target.pid
          run_while_stopped(target, 'attach', fault: fault)
          Process.kill(:CONT, target.pid)
          assert_equal 'stopped spinning', target.ask
          allocate(target, 1000)
          assert_sound_report target
        end
        memprof!('detach', target.pid)
      end
    end
  end

  def assert_sound_report(target)
    result = memprof!('report', target.pid, '--format', 'json')
    report = JSON.parse(result.out)
    assert_empty result.err.lines.grep_v(/used its API/)
    assert_equal 1000, counted(report)
    assert_equal(*report['objects'].values_at('vm_allocated', 'allocated'))
    assert_equal [target_path(SCRIPT)], report['sites'].map { _1['file'] }.uniq
  end

  def start_stuck
    File.mkfifo(fifo = "#{folder}/fifo")
    target = start_ruby('stuck_in_vfork.rb', fifo)
    stuck = wait_until('a thread is in vfork') do
      ProcessState.threads(target.pid).find { !File.read("/proc/#{target.pid}/task/#{_1}/children").empty? }
    end
    [target, stuck, -> { File.write(fifo, '') }]
  end

  # Each attempt is made by a new thread of memprof's.
  def await_attempts(thread, count)
    tracers = ['0']
    wait_until("#{count} attempts were made") { (tracers |= [ProcessState.status(thread)['TracerPid']]).size > count }
  end

  as_each_user 'thread_in_vfork_does_not_hold_the_others' do
    target, stuck, release = start_stuck
    # From 3.3 on, Ruby also has a timer thread.
    wait_until('the others are asleep') { ProcessState.run_states(target.pid).grep_v('S') == %w[D] }
    wakings = ProcessState.status(target.pid)['voluntary_ctxt_switches']
    pid = memprof_in_background('attach', target.pid)
    await_attempts(stuck, 3)
    assert_equal wakings, ProcessState.status(target.pid)['voluntary_ctxt_switches']
    assert_equal 'hello', target.ask('hello')

    release.call
    assert_equal 'spawned: 0', target.read_line
    assert_predicate await(pid), :success?
    memprof!('detach', target.pid)
    assert_predicate target.finish, :success?
  end

  as_each_user 'thread_that_stays_in_vfork_is_named', [TestUser::ALL.last] do
    target, stuck, release = start_stuck
    code = code_of(target.pid)
    result = assert_keeps_state(target.pid) { memprof('attach', target.pid) }
    assert_equal 1, result.status.exitstatus
    assert_match(/thread #{stuck} of process #{target.pid} does not stop; it may be in vfork/, result.err)
    assert_includes result.err, json('inspect', target.pid)['obstacle']
    assert_code code, target.pid
    release.call
    assert_equal 'spawned: 0', target.read_line
    assert_predicate target.finish, :success?
  end
end
