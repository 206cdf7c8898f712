require_relative '../support/confined_test_case'
require_relative '../support/cgroup'
require_relative '../support/commanded'

# A snapshot clones the target, and runs its code in the copy. The target must see none of that.
class SnapshotTest < ConfinedTestCase
  include Cgroup::Testing
  include Commanded

  BUSY = 'heap/busy.rb'.freeze
  UNDISTURBED = '0 [] 2000'.freeze
  SNAPSHOTS = EVERY_STEP ? 100 : 2
  LOADS_SINCE = { allocating: 203, computing: 203, collecting: 203, marking_in_steps: 203, in_fibers: 203,
                  starting_threads: 203, writing: 203, after_a_thread_has_ended: 203, compacting: 207,
                  in_ractors: 300 }.freeze

  def markers(pid, **options)
    json('why', pid, 'Marker', **options).values_at('objects', 'warnings')
  end

  def copies_of(pid) = ProcessState.of(pid)&.fetch(:children)

  LOADS_SINCE.each do |load, series|
    (EVERY_STEP ? Rubies::ALL : Rubies::OLDEST_AND_NEWEST).select { _1.series >= series }.each do |ruby|
      define_method("test_#{load}_on_#{ruby.name}") do
        target = start_ruby(BUSY, load, ruby:, env: { 'RUBYOPT' => '--disable-gems' })
        SNAPSHOTS.times do |number|
          memprof!('attach', target.pid) if number == SNAPSHOTS / 2
          count, warnings = markers(target.pid)
          assert_equal [3000, []], [count, Array(warnings).grep_v(/compacting its heap at every try/)]
        end
        assert_equal UNDISTURBED, target.ask
      end
    end
  end

  as_each_user(:nothing_is_left_but_two_pages) do
    assert_unharmed(BUSY, ruby: QUICK_RUBY) do |target|
      sizes = Array.new(3) { markers(target.pid) && ProcessState.status(target.pid)['VmSize'] }
      assert_equal 1, sizes.uniq.size
      assert_equal UNDISTURBED, target.ask
    end
  end

  as_each_user(:memprof_killed_at_each_step) do
    last = sampled_steps.find do |step|
      result = nil
      assert_unharmed(BUSY, ruby: QUICK_RUBY) do |target|
        result = memprof('why', target.pid, 'Marker', fault: "kill-at-#{step}")
        assert_equal [3000, nil], markers(target.pid), "step #{step}"
        assert_equal UNDISTURBED, target.ask, "step #{step}"
      end
      result.status.success?
    end
    assert_operator last, :>, 30
  end

  # Gives the pids of memprof, which is frozen in the middle of the walk, and of the copy.
  def freeze_walk(target, **redirections)
    pid = memprof_in_background('dump', target.pid, '-o', "#{folder}/heap.json", fault: 'freeze-in-walk', **redirections)
    assert_predicate await(pid, Process::WUNTRACED), :stopped?
    [pid, *copies_of(target.pid)]
  end

  def gone?(pid)
    ProcessState.run_states(pid).all?('Z')
  rescue Errno::ENOENT, Errno::ESRCH
    true
  end

  as_each_user(:while_the_copy_lives) do
    assert_unharmed(BUSY, ruby: QUICK_RUBY) do |target|
      memprof!('attach', target.pid, '--children')
      frozen, copy = freeze_walk(target)
      assert_equal %W[memprof-copy\n 1000\n], %w[comm oom_score_adj].map { File.read("/proc/#{copy}/#{_1}") }
      assert_equal UNDISTURBED, target.ask
      refute_match(/\b#{copy}\b/, memprof!('list').out)
      memprof!('detach', target.pid)
      assert_nil report(target.pid)['processes']
      Process.kill(:KILL, frozen)
      await(frozen)
      wait_until('the copy has died') { gone?(copy) }
    end
  end

  # With the machine's whole memory free, that takes five seconds.
  def test_the_copy_of_a_frozen_memprof_is_killed
    target = start_ruby(BUSY, ruby: QUICK_RUBY, through: EVERY_STEP ? [] : cgroup(memory: 300 * Cgroup::MIB).prefix)
    _, copy = freeze_walk(target)
    wait_until('the copy has died') { gone?(copy) }
    assert_equal UNDISTURBED, target.ask
  end

  def test_an_exec_in_the_walk_keeps_its_record_lock
    target = start_ruby(BUSY, ruby: QUICK_RUBY)
    assert_equal 'locked', target.ask('lock')
    _, copy = freeze_walk(target)
    assert_empty Dir.children("/proc/#{copy}/fd")
    assert_equal 'replaced', target.ask('exec')
    wait_until('the copy has died') { gone?(copy) }
    assert_match(/POSIX +ADVISORY +WRITE +#{target.pid} /, File.read('/proc/locks'))
  end

  { target: /has exited/, copy: /was killed before the snapshot was done/ }.each do |victim, message|
    as_each_user("the_#{victim}_dies_in_the_walk") do
      target = start_ruby(BUSY, ruby: QUICK_RUBY)
      frozen, copy = freeze_walk(target, err: "#{folder}/err")
      Process.kill(:KILL, victim == :copy ? copy : target.pid)
      wait_until('the copy has died') { gone?(copy) }
      Process.kill(:CONT, frozen)
      assert_equal 1, await(frozen).exitstatus
      assert_match message, File.read("#{folder}/err")
      assert_empty Dir.glob("#{folder}/heap.json*")
      assert_equal UNDISTURBED, target.ask if victim == :copy
    end
  end

  as_each_user(:leaks_killed_while_it_waits_detaches) do
    unharmed do |target|
      code = code_of(target.pid)
      reader, writer = IO.pipe
      pid = memprof_in_background('leaks', target.pid, err: writer)
      writer.close
      assert_match(/Watching/, reader.gets)
      Process.kill(:KILL, pid)
      await(pid)
      wait_until('it is detached') { code_of(target.pid) == code }
    end
  end

  def assert_snapshot_refused(target, cause, **options)
    assert_keeps_state(target.pid) do
      maps = File.read("/proc/#{target.pid}/maps")
      result = memprof('why', target.pid, 'Marker', **options)
      assert_equal 1, result.status.exitstatus
      assert_match cause, result.err
      assert_equal maps, File.read("/proc/#{target.pid}/maps")
    end
  end

  as_each_user(:a_stopped_process_is_refused) do
    target = start_ruby(BUSY, ruby: QUICK_RUBY)
    stop(target.pid)
    assert_snapshot_refused target, /is stopped.*kill -CONT/
    await_stopped(target.pid)
  end

  # The machine's memory cannot be used up without harm to all else on it, so memprof is shown other figures.
  as_root(:too_little_memory_on_the_machine, because: 'it mounts a file') do
    setting = 'printf "MemTotal: 90000 kB\nMemAvailable: 20000 kB\n" >meminfo && mount --bind meminfo /proc/meminfo'
    through = ['unshare', '--mount', 'sh', '-c', "#{setting} && exec \"$@\"", 'sh']
    assert_snapshot_refused start_ruby(BUSY, ruby: QUICK_RUBY), /19 MiB is free on the machine/, through:
  end

  TOO_LITTLE = /too little memory for a snapshot.* (19|2[01]) MiB is free under its control group's limit.*--pause.* about 0\.\d s/

  as_each_user(:too_little_memory_in_the_control_group) do
    group = cgroup
    target = start_ruby(BUSY, ruby: QUICK_RUBY, through: group.prefix)
    group.leave(20 * Cgroup::MIB)
    assert_snapshot_refused target, TOO_LITTLE
  end

  def test_too_little_memory_in_a_parent_group
    parent = cgroup
    target = start_ruby(BUSY, ruby: QUICK_RUBY, through: cgroup(parent:).prefix)
    parent.leave(20 * Cgroup::MIB)
    assert_snapshot_refused target, TOO_LITTLE
  end

  def test_too_little_memory_in_a_parent_that_a_container_cannot_see
    parent = cgroup
    group = cgroup(parent:)
    skip 'cgroup v2 tells a container nothing of its parents' if group.v2?
    target = start_ruby(BUSY, ruby: QUICK_RUBY, through: group.prefix)
    parent.leave(20 * Cgroup::MIB)
    setting = "mkdir group && mount --bind #{group.folders['memory']} group && umount -l /sys/fs/cgroup"
    assert_snapshot_refused target, TOO_LITTLE, through: ['unshare', '--mount', 'sh', '-c', "#{setting} && exec \"$@\"", 'sh']
  end

  as_each_user(:pid_1_of_a_namespace_sees_no_child) do
    need_namespaces
    target = start([*OWN_USERS_AND_MOUNTS, '--pid', '--fork', *ruby_command(BUSY, ruby: QUICK_RUBY)])
    pid = only_child(target.pid)
    assert_keeps_state(pid) { assert_equal [3000, nil], markers(pid) }
    assert_equal UNDISTURBED, target.ask
  end
end
