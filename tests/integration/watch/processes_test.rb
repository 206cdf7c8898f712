require_relative '../support/test_user'
require_relative '../support/watching'

# The watch mostly sleeps, so the tests run at once.
Minitest.parallel_executor = Minitest::Parallel::Executor.new(8)

# Which processes a watch takes, how it shares them with people and other watches, and how it ends.
class WatchProcessesTest < IntegrationTestCase
  include Watching

  parallelize_me!

  def allocated(worker) = site(report(worker.pid), SCRIPT, 'allocate', 'Object')['allocated']

  on_rubies('sigterm_detaches_everything', Rubies::ALL.values_at(0, -1).uniq) do |ruby|
    master = start_worker(ruby:)
    code = read_only_image(master.pid)
    watch = watch(master)
    worker = Integer(master.ask('fork'))
    await_watched(watch, worker)
    Process.kill(:TERM, worker)
    await_event(watch, /process #{worker} .* has ended/)
    await_watched(watch, Integer(master.ask('fork')))

    assert_predicate watch.stop, :success?
    assert_match(/detached 2 processes/, watch.events.last)
    assert_equal code, read_only_image(master.pid)
    assert_equal [[], [], 'done'], [incidents, Dir.children(state_folder), master.ask]
  end

  TestUser::ALL.each do |user|
    define_method("test_a_restarted_watch_takes_over_as_#{user.name}") do
      user.give(folder)
      worker = start([*user.prefix, *Rubies::DEBIAN.command, user.reach(PATH)])
      as_user = { through: user.tracer_prefix, program: user.reach(MEMPROF) }
      first = watch(worker, **as_user)
      worker.ask('allocate 5000000')
      second = start_watch(worker.pid, **as_user)
      await_event(second, /another `memprof watch` has it/)
      first.stop(:KILL)
      worker.ask('allocate 5000000')
      await_event(second, /is being watched again/)
      assert_in_delta 10_000_000, report(worker.pid, **as_user).dig('objects', 'allocated'), 1_500_000
      worker.kill
      assert_equal 'signal', await_incident(second, 'death').dig('process', 'ended_by')
    end
  end

  def test_a_recording_is_taken_over_without_its_state_folder
    worker = start_worker
    watch(worker).stop(:KILL)
    FileUtils.rm_r(state_folder)
    worker.ask('allocate 5000000')
    second = watch(worker)
    assert_in_delta 5_000_000, allocated(worker), 1_000_000
    assert_predicate second.stop, :success?
    assert_match(/is not attached/, memprof('report', worker.pid).err)
  end

  def test_a_watch_that_is_killed_in_an_analysis_leaves_no_hooks_on_stores
    worker = start_worker
    untouched = read_only_image(worker.pid)
    first = watch(worker)
    recording = read_only_image(worker.pid)
    first.stop(:KILL)
    second = watch(worker, options: %w[--snapshot-at 1M])
    wait_until('the stores are hooked') { read_only_image(worker.pid) != recording }
    second.stop(:KILL)
    wait_until('only the recording is left') { read_only_image(worker.pid) == recording }

    third = watch(worker, options: %w[--snapshot-at 1M])
    wait_until('the stores are hooked') { read_only_image(worker.pid) != recording }
    assert_predicate third.stop, :success?
    assert_equal [untouched, 'done'], [read_only_image(worker.pid), worker.ask]
  end

  def test_people_can_use_a_watched_process
    worker = start_worker
    watch = watch(worker)
    worker.ask('allocate 5000000')
    assert report(worker.pid)['estimated']
    assert_match(/no recording yet/, memprof('report').err)
    assert_match(/already attached by `memprof watch`.*`memprof detach #{worker.pid}`/, memprof('attach', worker.pid).err)
    memprof!('reset', worker.pid)
    worker.ask('allocate 2000000')
    assert_in_delta 2_000_000, allocated(worker), 600_000

    worker.ask('leak 1')
    leaks = json('leaks', worker.pid, '--duration', '2s')
    assert_names_the_leak('leaks' => leaks)
    assert_match(/10000|10,000/, leaks['warnings'].join)

    memprof!('detach', worker.pid)
    await_event(watch, /was detached by somebody/)
    assert_equal 'detached', report(worker.pid).dig('process', 'state')
    memprof!('attach', worker.pid)
    await_event(watch, /somebody is recording it/)
    memprof!('detach', worker.pid)
    await_event(watch, /is being watched/, count: 2)
  end

  def test_a_detached_profile_stays_though_the_process_ends_before_the_watch_looks
    worker = start_worker
    watch = watch(worker)
    worker.ask('allocate 1000000')
    # A watch that stopped while it held the process's lock would keep the detach waiting.
    File.open("/proc/#{worker.pid}/mem") do |lock|
      lock.flock(File::LOCK_EX)
      Process.kill(:STOP, watch.pid)
      wait_until('the watch has stopped') { File.read("/proc/#{watch.pid}/status").match?(/^State:\sT/) }
    end
    memprof!('detach', worker.pid)
    worker.finish
    Process.kill(:CONT, watch.pid)
    await_event(watch, /was detached by somebody/)
    assert_equal 'detached', report(worker.pid).dig('process', 'state')
  end

  def test_it_follows_a_process_through_an_exec
    worker = start_worker
    watch = watch(worker)
    assert_equal 'ready', worker.ask("exec #{Rubies::DEBIAN.command.first} #{PATH}")
    await_event(watch, /is being watched/, count: 2)
    assert_equal [1, []], [watch.events.grep(/has become another program/).size, incidents]
  end

  # In a pid namespace of its own, so that it finds no Ruby of anybody else's.
  def test_all_finds_later_rubies_and_those_in_containers
    skip 'needs root' unless Process.euid.zero?
    ruby = [*Rubies::DEBIAN.command, '--disable-gems', '-e']
    init = start(['unshare', '--pid', '--fork', '--mount-proc', '--kill-child', 'sh', '-c', 'echo ready; exec sleep 600'])
    inside = ['nsenter', "--target=#{File.read("/proc/#{init.pid}/task/#{init.pid}/children").to_i}", '--pid', '--mount']
    named = ->(name) { "$0 = '#{name}'; puts :ready; $stdout.flush; sleep" }
    start([*inside, *ruby, named['early']])
    theirs = start([*inside, *ruby, "$0 = 'theirs'; puts :ready, $$; $stdout.flush; sleep"]).read_line
    memprof!('attach', theirs, through: inside)

    watch = start_watch('--all', through: inside)
    start([*inside, 'unshare', '--pid', '--fork', '--mount-proc', *ruby, named['contained']])
    start([*inside, 'sh', '-c', 'sleep 3; exec "$@"', 'sh', *ruby, named['late']])
    %w[early contained late].each { await_event(watch, /\(#{_1}\) is being watched/) }
    assert_equal 1, watch.events.grep(/\(theirs\) is not watched: somebody is recording it/).size
    assert_equal 5, watch.events.size, watch.events.join("\n")

    Process.kill(:TERM, File.read("/proc/#{watch.pid}/task/#{watch.pid}/children").to_i)
    assert_predicate watch.process.finish, :success?
    assert_equal 'attached', report(theirs, through: inside).dig('process', 'state')
  end

  def test_bad_input_is_refused
    worker = start_worker
    other = start(['sh', '-c', 'echo ready; exec sleep 600'])
    { [] => [2, /either process ids or --all/], [worker.pid, '--snapshot-at', '70'] => [2, /such as 70%/],
      [worker.pid, '--snapshot-at', '101%'] => [2, /such as 70%/], [worker.pid, '--keep', 'all'] => [2, /--keep/],
      [worker.pid, '--dir', PATH] => [1, /choose another --dir/], [4_194_305] => [1, /no such process/],
      [other.pid] => [1, /nothing to watch/] }.each do |arguments, (status, message)|
      result = memprof('watch', *arguments)
      assert_equal status, result.status.exitstatus, result.err
      assert_match message, result.err
    end
  end

  def test_it_keeps_descriptors_for_its_own_work
    result = memprof('watch', start_worker.pid, through: %w[prlimit --nofile=64])
    assert_match(/is not watched: the watch is near its limit of 64 open files/, result.out)
    assert_equal 1, result.status.exitstatus
  end
end
