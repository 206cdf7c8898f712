require_relative '../support/cgroup'
require_relative '../support/watching'

# The watch mostly sleeps, so the tests run at once.
Minitest.parallel_executor = Minitest::Parallel::Executor.new(8)

class WatchIncidentsTest < IntegrationTestCase
  include Cgroup::Testing
  include Watching

  parallelize_me!

  # Growth takes 15 s to be seen as lasting, and each analysis 18 s more.
  on_rubies('a_leak_is_named_once', [Rubies::ALL.last]) do |ruby|
    skip 'scripts/test --matrix installs the Rubies for this slow test' unless ENV['MEMPROF_RUBIES']
    workers = Array.new(2) { start_worker(ruby:) }
    watch = watch(*workers)
    workers.each { _1.ask('leak 1') }
    growth = await_incident(watch, 'growth', timeout: 120)
    assert_names_the_leak growth
    assert_equal ['rising', nil], [growth.dig('leaks', 'growing', 0, 'trend'), growth.dig('process', 'ended_by')]
    await_event(watch, /goes on growing, as an earlier incident says: Audit::LOG/)
    assert_predicate watch.stop, :success?
    assert_equal 1, incidents.size
  end

  def test_an_oom_kill_names_the_holder_the_line_and_the_job
    group = cgroup(memory: 300 * MIB)
    worker = start_worker(through: group.prefix)
    watch = watch(worker)
    worker.ask('leak 24 220')
    assert_names_the_leak await_incident(watch, 'threshold')
    worker.ask('leak 50')
    death = await_incident(watch, 'death')
    assert_equal [1, worker.pid, 'oom_kill', 300 * MIB],
                 [death['memprof'], *death['process'].values_at('pid', 'ended_by', 'limit_bytes')]
    assert_equal 1, group.oom_kills
    assert_names_the_leak death
    assert_equal [line_of(SCRIPT, 'leak'), 'ImportJob#perform'],
                 [death.dig('held', 'sites', 0, 'line'), death.dig('held', 'entries', 0, 'entry')]
    assert_operator death.dig('held', 'bytes'), :>, 200 * MIB
    assert_equal 'oom_kill', report("#{death['path']}/profile.memprof").dig('process', 'ended_by')
    assert_includes File.read("#{death['path']}/index.html"), 'Audit::LOG'
    assert_equal [0o700, 0o600], [death['path'], "#{death['path']}/index.html"].map { File.stat(_1).mode & 0o777 }
    assert_predicate watch.stop, :success?
    assert_empty Dir.children(state_folder)
  end

  def test_a_restarted_watch_finishes_the_death_that_it_shared
    group = cgroup(memory: 200 * MIB)
    worker = start_worker(through: group.prefix)
    first = watch(worker, options: %w[--snapshot-at 30M])
    worker.ask('leak 14 125')
    assert_names_the_leak await_incident(first, 'threshold')
    wait_until('the leak has paused') { worker.ask('size').to_i >= 125 }
    group.leave(10 * MIB)
    wait_until('memory is nearly out') { Dir.glob("#{state_folder}/*.oom").any? }
    first.stop(:KILL)
    worker.tell('leak 50')
    assert_equal Signal.list['KILL'], Process.wait2(worker.pid)[1].termsig
    @targets.delete(worker)

    death = await_incident(start_watch(worker.pid), 'death')
    assert_equal [worker.pid, 'oom_kill'], death['process'].values_at('pid', 'ended_by')
    assert_names_the_leak death
  end

  def test_a_restarted_watch_does_not_expect_an_oom_kill_once_there_is_room_again
    group = cgroup(memory: 200 * MIB)
    worker = start_worker(through: group.prefix)
    first = watch(worker)
    worker.ask('leak 50 125')
    wait_until('the leak has paused') { worker.ask('size').to_i >= 125 }
    group.leave(10 * MIB)
    wait_until('memory is nearly out') { Dir.glob("#{state_folder}/*.oom").any? }
    first.stop(:KILL)
    group.limit = 1000 * MIB
    start_watch(worker.pid)
    wait_until('the note has gone') { Dir.glob("#{state_folder}/*.oom").empty? }
    assert_operator worker.ask('size').to_i, :>=, 125
  end

  def test_each_spike_keeps_its_own_peak
    worker = start_worker
    watch = watch(worker)
    { 'export' => 160, 'report' => 80 }.each.with_index(1) do |(job, size), count|
      worker.ask("#{job} #{size} 1.5")
      # Two spikes with no calm between them are one.
      worker.ask('rest 1.5')
      spike = await_incident(watch, 'spike', count:)
      assert_equal [line_of(SCRIPT, job), "#{job.capitalize}Job#perform"],
                   [spike.dig('held', 'sites', 0, 'line'), spike.dig('held', 'entries', 0, 'entry')]
      assert_in_delta size * MIB, spike.dig('held', 'bytes'), size * MIB / 8
      assert_operator spike.dig('process', 'rss_bytes'), :>, size * MIB
    end
    assert_in_delta 160 * MIB, report(worker.pid).dig('peak', 'bytes'), 20 * MIB
  end

  def test_only_an_abnormal_end_is_an_incident
    exits, terminated, fails, killed = workers = Array.new(4) { start_worker }
    watch = watch(*workers)
    exits.tell('exit 0')
    fails.tell('exit 7')
    Process.kill(:TERM, terminated.pid)
    Process.kill(:KILL, killed.pid)
    await_event(watch, /has ended/, count: 2)
    await_incident(watch, 'death', count: 2)
    assert_equal({ fails.pid => ['exit', nil, 7, nil], killed.pid => ['signal', 9, nil, nil] },
                 incidents.to_h { [_1.dig('process', 'pid'), [*_1['process'].values_at('ended_by', 'signal', 'exit_status'), _1.fetch('leaks')]] })
  end

  def test_a_title_stays_text
    worker = start_worker
    worker.ask("title </script><b>\e[31m")
    watch = watch(worker)
    worker.kill
    death = await_incident(watch, 'death')
    assert_equal "</script><b>\e[31m", death.dig('process', 'command')
    refute_includes File.read("#{death['path']}/index.html"), '</script><b>'
    refute_includes watch.events.join, "\e"
  end

  def test_keep_removes_the_oldest_and_only_what_a_watch_made
    precious = File.join(folder, 'precious').tap { Dir.mkdir(_1) }
    theirs = File.join(incidents_folder, '20200101T000000Z-death-1').tap { FileUtils.mkdir_p(_1) }
    kept = ["#{precious}/.memprof-watch", "#{precious}/index.html", "#{theirs}/index.html"].each { File.write(_1, 'x' * 300_000) }
    File.symlink(precious, File.join(incidents_folder, '20200101T000000Z-death-2'))
    workers = Array.new(5) { start_worker }
    watch = watch(*workers, options: %w[--keep 200K])
    workers.each.with_index(1) { |worker, count| worker.kill && await_incident(watch, 'death', count:) }

    assert_equal workers.last(2).map(&:pid), incidents.map { _1.dig('process', 'pid') }
    assert_operator incidents.sum { |one| Dir.glob("#{one['path']}/*").sum { File.size(_1) } }, :<=, 200 << 10
    assert_equal kept, kept.select { File.exist?(_1) }
  end

  def test_an_incident_is_written_once_its_folder_can_be
    worker = start_worker
    watch = watch(worker)
    Dir.rmdir(incidents_folder)
    File.write(incidents_folder, '')
    worker.kill
    await_event(watch, /death incident that cannot be written yet: .*#{incidents_folder}/)
    File.delete(incidents_folder)
    assert_equal worker.pid, await_incident(watch, 'death').dig('process', 'pid')
  end
end
