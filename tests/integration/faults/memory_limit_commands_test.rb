require_relative '../support/shared_group'
require_relative '../support/fault_test_case'
require_relative '../support/top_test_case'
require_relative '../support/commanded'

class MemoryLimitCommandsTest < FaultTestCase
  include Commanded
  include SharedGroup

  def assert_gives_up(result, message = nil)
    assert_equal [0, 1], [group.oom_kills, result.status.exitstatus], "#{message}: #{result.status} #{result.err}"
    assert_match GAVE_UP, result.err, message
  end

  def assert_works_or_gives_up(result, message)
    result.status.success? ? assert_equal(0, group.oom_kills, message) : assert_gives_up(result, message)
  end

  def tmpfs
    skip 'needs a tmpfs at /dev/shm' unless File.read('/proc/mounts').match?(%r{ /dev/shm tmpfs rw})
    @tmpfs ||= Dir.mktmpdir('memprof-test-', '/dev/shm')
  end

  def teardown
    FileUtils.rm_rf(@tmpfs) if @tmpfs
    super
  end

  def record_many_sites
    start_in_group('crowded.rb', 40_000).tap do |target|
      memprof!('attach', target.pid, '--stacks', 'all', '-o', 'crowded.memprof')
      target.ask('1')
    end
  end

  def test_commands_that_read_a_recording
    target = record_many_sites
    memprof!('merge', target.pid, '-o', 'copy.memprof')
    commands = [['report', target.pid, '--format', 'html', '-o', 'page.html'], %w[diff copy.memprof copy.memprof],
                ['merge', target.pid, 'copy.memprof', '-o', 'sum.memprof']]
    group.leave(8 * MIB)
    commands.each { assert_gives_up inside(*_1), _1.first }
    assert_empty Dir.glob("#{folder}/{page,sum}*")
    commands += [['maps', target.pid], ['inspect', target.pid], ['list']]
    (EVERY_STEP ? 4.step(100, 3) : [5]).each do |room|
      group.leave(room * MIB)
      commands.each { assert_works_or_gives_up inside(*_1), "#{_1.first} with #{room} MiB" }
    end
    group.leave(300 * MIB)
    assert_predicate inside(*commands.first).status, :success?
    assert_survives target, '0', '40000'
  end

  def test_a_small_command_still_works_in_a_tight_group
    target = start_in_group(BALLAST, 1000, 0)
    memprof!('attach', target.pid)
    group.leave(12 * MIB)
    [['report', target.pid], ['detach', target.pid]].each { memprof!(*_1, through: group.prefix) }
    assert_survives target
  end

  def test_comparing_dumps
    target = start_in_group(BALLAST, 400_000, 0)
    memprof!('dump', target.pid, '-o', 'heap.json')
    group.leave(14 * MIB)
    assert_gives_up inside('leaks', 'heap.json', 'heap.json')
    assert_survives target
  end

  def test_snapshots_with_any_room
    target = start_in_group(BALLAST, 400_000, 0)
    commands = [['why', target.pid, 'Ballast'], ['leaks', target.pid, '--duration', '100ms', '--max-memory', '16M']]
    (EVERY_STEP ? 20.step(200, 6) : [76]).each do |room|
      group.leave(room * MIB)
      commands.each { assert_works_or_gives_up inside(*_1), "#{_1.first} with #{room} MiB" }
    end
    assert_survives target
  end

  on_rubies(:reading_dwarf, Rubies::ALL.select { _1.name == 'static' }) do |ruby|
    target = start_ruby(BALLAST, 0, 30, ruby:, through: group.prefix(oom_score_adj: 1000))
    (EVERY_STEP ? 4.step(60, 2) : [6, 14]).each do |room|
      group.leave(room * MIB)
      assert_works_or_gives_up inside('inspect', target.pid), "#{room} MiB"
    end
    assert_survives target
  end

  # Each object's line has its long file name, so the dump is larger than the room, and the snapshot is not.
  def start_for_large_dump
    start_in_group(BALLAST, 0, 0).tap do |target|
      memprof!('attach', target.pid)
      target.ask('name 150000')
      group.leave(80 * MIB)
    end
  end

  def assert_dump_gives_up(result)
    assert_gives_up result
    assert_match(/tmpfs/, result.err)
  end

  def test_a_dump_to_tmpfs
    target = start_for_large_dump
    File.write(earlier = "#{tmpfs}/heap.json", 'earlier')
    [nil, 'no-tmpfile'].each do |fault|
      assert_dump_gives_up inside('dump', target.pid, '-o', earlier, fault:)
      assert_equal [['heap.json'], 'earlier'], [Dir.children(tmpfs), File.read(earlier)]
    end
    assert_survives target, 'grow 60'
  end

  def test_standard_output_on_tmpfs
    target = start_for_large_dump
    redirected = [*group.prefix, 'sh', '-c', 'exec "$@" >"$0"', "#{tmpfs}/heap.json"]
    assert_dump_gives_up memprof('dump', target.pid, '-o', '-', through: redirected)
    assert_equal 0, File.size("#{tmpfs}/heap.json")
    assert_survives target, 'grow 60'
  end

  def test_a_dump_to_a_disk_may_be_larger_than_the_room
    skip 'needs a temporary folder on a disk' if `stat -fc %T #{folder}`.chomp == 'tmpfs'
    target = start_for_large_dump
    memprof!('dump', target.pid, '-o', 'heap.json', through: group.prefix)
    assert_survives target
  end

  def test_files_on_tmpfs_are_not_taken_for_cache
    target = start_in_group(BALLAST, 0, 0)
    group.leave(100 * MIB)
    system(*group.prefix, 'fallocate', '-l', '80M', "#{tmpfs}/filler", exception: true)
    assert_match(/too little memory for a snapshot.* (1\d|2[01]) MiB is free/, memprof('why', target.pid, 'Array').err)
  end

  { 0 => [70, 'rewrite'], 1000 => [90, 'rewrite, grow 60'] }.each do |oom_score_adj, (room, work)|
    define_method("test_a_stalled_memprof_with_oom_score_adj_#{oom_score_adj}") do
      (EVERY_STEP ? 30 : 1).times do
        target = start_in_group(BALLAST, 0, 200, oom_score_adj:)
        group.leave(room * MIB)
        stalled = memprof_in_background('why', target.pid, 'Array', fault: 'freeze-in-walk', through: group.prefix,
                                                                    err: "#{folder}/err")
        assert_predicate await(stalled, Process::WUNTRACED), :stopped?, File.read("#{folder}/err")
        assert_survives target, work
        Process.kill(:CONT, stalled)
        assert_equal 1, await(stalled).exitstatus
        assert_match(/since (memprof was stopped|only \d+ MiB).*--pause/, File.read("#{folder}/err"))
        target.finish
        group.limit = nil
      end
    end
  end

  def test_a_waiting_memprof_gives_way_to_a_growing_target
    target = start_in_group(BALLAST, 600_000, 100)
    reader, writer = IO.pipe
    waiting = memprof_in_background('leaks', target.pid, '--duration', '1h', through: group.prefix, err: writer)
    writer.close
    assert_match(/Watching/, reader.gets)
    group.leave(20 * MIB)
    assert_survives target, 'creep 30'
    assert_equal 1, await(waiting).exitstatus
    assert_match GAVE_UP, reader.read
    wait_until('the recording has ended') { keepers.empty? }
  end

  def leaks_in_group(target)
    reader, writer = IO.pipe
    waiting = memprof_in_background('leaks', target.pid, '--duration', '1h', '--format', 'json', '-o', "#{folder}/leaks.json",
                                    through: group.prefix, err: writer)
    writer.close
    assert_match(/Watching/, reader.gets)
    yield waiting
    [await(waiting).exitstatus, JSON.parse(File.read("#{folder}/leaks.json"))]
  end

  def test_leaks_reports_before_it_has_to_give_way
    target = start_in_group(BALLAST, 0, 0)
    status, leaks = leaks_in_group(target) do
      assert_survives target, 'creep 20'
      group.leave(16 * MIB)
    end
    assert_equal [1, 0], [status, group.oom_kills]
    assert_match(/too little memory to go on/, leaks['warnings'].first)
    assert_equal %w[STRINGS observed], leaks['growing'].first.then { [_1['holder'], _1['stores'].first['evidence']] }
  end

  def test_leaks_gives_the_time_until_the_limit
    target = start_in_group(BALLAST, 0, 0)
    group.limit = 1000 * MIB
    status, leaks = leaks_in_group(target) do |waiting|
      assert_survives target, 'creep 50'
      Process.kill(:INT, waiting)
    end
    assert_equal [0, 1000 * MIB], [status, leaks['limit_bytes']]
    bytes_left = leaks['seconds_to_limit'] * leaks['growing'].first['bytes_per_hour'] / 3600
    assert_includes (700 * MIB)..(1400 * MIB), bytes_left
  end

  def data_limit(pid) = File.read("/proc/#{pid}/limits")[/^Max data size.*/]

  def test_the_keeper_is_the_first_choice_and_has_no_stale_limit
    target = start_in_group(BALLAST, 0, 0, oom_score_adj: 0)
    group.leave(200 * MIB)
    memprof!('attach', target.pid, through: group.prefix)
    keeper = wait_until('there is a keeper') { keepers.first }
    assert_equal ["1000\n", data_limit(Process.pid)], [File.read("/proc/#{keeper}/oom_score_adj"), data_limit(keeper)]
  end

  def test_run_passes_nothing_on
    group.limit = 200 * MIB
    show = [*QUICK_RUBY.command, '-e', 'puts File.read("/proc/self/limits"), File.read("/proc/self/oom_score_adj"), ' \
                                       'File.readlines("/proc/self/status").grep(/^(THP|SigBlk|SigIgn)/)']
    assert_equal memprof!(*show.drop(1), program: show.first).out, memprof!('run', '--', *show, through: group.prefix).out
  end

  def test_a_snapshot_leaves_tasks_in_the_group
    parent = cgroup
    target = start_ruby(BALLAST, 10, 0, ruby: QUICK_RUBY, through: cgroup(parent:).prefix)
    parent.pids_limit = parent.tasks + 2
    assert_match(/too few tasks for a snapshot: process \d+ can start 2 more under .*pids\.max/,
                 memprof('why', target.pid, 'Ballast').err)
    parent.pids_limit = parent.tasks + 8
    assert_equal 10, json('why', target.pid, 'Ballast')['objects']
  end

  as_root(:a_snapshot_leaves_tasks_under_ulimit, because: 'it needs a user who has no other processes') do
    owner = 2_000_000 + Process.pid
    as_owner = ['setpriv', "--reuid=#{owner}", "--regid=#{owner}", '--clear-groups', 'prlimit', '--nproc=3']
    target = start([*as_owner, *QUICK_RUBY.command, '-e', '$stdout.sync = true; puts "ready"; gets'], chdir: '/')
    assert_match(/can start #{3 - ProcessState.threads(target.pid).size} more under its `ulimit -u`/, memprof('why', target.pid, 'Array').err)
  end

  def test_memprofs_own_helpers_leave_tasks
    target = start_in_group(BALLAST, 0, 0)
    group.pids_limit = group.tasks + 3
    [['attach', target.pid], ['leaks', target.pid, '--duration', '100ms']].each do |command|
      assert_match(/too few tasks for #{command.first}: memprof can start 2 more under .*pids\.max/, inside(*command).err)
    end
    assert_equal [0, []], [group.refused_forks, keepers]
    memprof!('attach', target.pid)
    memprof!('detach', target.pid, through: group.prefix)
  end
end

class MemoryLimitTopTest < TopTestCase
  include SharedGroup

  def test_top_gives_up_and_restores_the_terminal
    target = start_in_group('crowded.rb', 40_000)
    memprof!('attach', target.pid, '--stacks', 'all')
    open_top(target.pid, through: group.prefix)
    press 'p'
    await_screen('PAUSED')
    target.ask('1')
    group.leave(8 * MIB)
    press 'p'
    assert_ends 'memprof: gave up', status: 1
    assert_survives target, '0', '40000'
  end
end
