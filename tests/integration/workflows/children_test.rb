require 'net/http'
require_relative '../support/integration_test_case'

# --children, on a real Puma cluster and on children of other kinds.
class ChildrenTest < IntegrationTestCase
  APP = 'cluster.ru'.freeze
  PUMA = ['puma', '--workers', '2', '--threads', '1:1', '--bind', 'tcp://127.0.0.1:0', File.join(TARGETS, APP)].freeze

  def saved = File.join(folder, 'saved.memprof')

  def start_puma(*through)
    # By default Puma looks for dead workers every five seconds.
    File.write(config = File.join(folder, 'puma.rb'), "worker_check_interval 1\n")
    @puma = start([*through, *PUMA, '--config', config], ready: false, chdir: folder, env: memprof_env,
                                                         err: %i[child out])
    @master, @port = await_log(/\[(\d+)\] \* Listening on http:.*:(\d+)/).map(&:to_i)
    booted_workers(2)
  end

  def await_log(pattern)
    loop { @puma.read_line.match(pattern) { return _1.captures } }
  end

  def booted_workers(count) = Array.new(count) { await_log(/Worker \d+ \(PID: (\d+)\) booted/).first.to_i }

  def visit(count)
    @visits ||= Hash.new(0)
    count.times { @visits[Net::HTTP.new('127.0.0.1', @port, nil).get('/').body.to_i] += 1 }
  end

  def pids_in(profile) = profile['processes'].map { _1['pid'] }

  def await_recorded(master, pids)
    wait_until("#{pids} are recorded") do
      pids.all? { memprof('report', _1).status.success? } && (pids - pids_in(report(master))).empty?
    end
  end

  def assert_visits(profile, count, unobserved: 0)
    assert_equal 100 * count, site(profile, APP, 'visit', 'Visit')&.fetch('allocated') || 0
    assert_equal profile['objects']['allocated'], profile['processes'].sum { _1['allocated'] } if profile['processes']
    warnings = profile.fetch('warnings', [])
    assert_equal [unobserved].select(&:positive?), warnings.map { _1[/\A(\d+) child(ren)? ran unobserved/, 1]&.to_i || _1 }
  end

  def test_present_and_future_workers
    workers = start_puma
    image = read_only_image(@master)
    assert_match(/Also recording 2 children/, memprof!('attach', @master, '--children', '-o', saved).err)
    visit 20
    assert_visits report(@master), 20
    workers.each { assert_visits report(_1), @visits[_1] }
    assert_equal 2000, site(report(@master), APP, 'visit', 'Visit')['retained']

    Process.kill(:KILL, workers.first)
    await_recorded @master, workers.concat(booted_workers(1))
    visit 10
    Process.kill(:USR1, @master)
    await_recorded @master, workers.concat(booted_workers(2))
    visit 10
    assert_visits report(@master), 40, unobserved: 3

    assert_match(/and 2 children/, memprof!('detach', @master).err)
    [@master, *workers.last(2)].each { assert_equal image, read_only_image(_1).slice(*image.keys) }
    wait_until('the keepers have ended') { keepers.empty? }
    visit 5
    FileUtils.rm_r(state_folder)
    profile = report(saved)
    assert_visits profile, 40, unobserved: 3
    assert_equal [@master, *workers].sort, pids_in(profile).sort
    assert_equal({ 'detached' => 3, 'exited' => 3 }, profile['processes'].map { _1['state'] }.tally)
  end

  def test_the_hint_and_reset
    workers = start_puma
    assert_match(/2 forked children.*--children/, memprof!('attach', @master).err)
    visit 3
    assert_visits report(@master), 0
    memprof!('detach', @master)

    memprof!('attach', @master, '--children')
    visit 10
    Process.kill(:KILL, workers.shift)
    await_recorded @master, workers.concat(booted_workers(1))
    memprof!('reset', @master)
    visit 4
    assert_visits report(@master), 4
    assert_equal [@master, *workers].sort, pids_in(report(@master)).sort
  end

  def test_run
    workers = start_puma(MEMPROF, 'run', '--children', '-o', saved, '--')
    await_recorded @master, workers
    visit 10
    Process.kill(:TERM, @puma.pid)
    @puma.finish
    profile = report(saved)
    assert_visits profile, 10, unobserved: 2
    assert_equal ['exited'] * 3, profile['processes'].map { _1['state'] }
  end

  def start_forking
    start_ruby('forking.rb').tap { refute_match(/warning|forked/, memprof!('attach', _1.pid, '--children').err) }
  end

  def made(profile) = site(profile, 'forking.rb', 'made', 'Made')['allocated']

  def test_commands_cause_no_noise
    target = start_forking
    target.ask('commands')
    result = memprof!('report', target.pid, '--format', 'json')
    assert_equal ['', nil], [result.err, JSON.parse(result.out)['processes']]
  end

  on_rubies(:children_that_end_at_once_are_recorded_or_counted_as_missed, Rubies::GENERATIONS) do |ruby|
    target = start_ruby('forking.rb', ruby: ruby)
    memprof!('attach', target.pid, '--children', '-o', saved)
    target.ask('jobs')
    text = memprof!('report', target.pid)
    refute_match(/the same as Ruby's own/, text.out)
    memprof!('detach', target.pid)
    profile = report(saved)
    missed = profile['recording'].fetch('missed_children')
    recorded = (profile['processes'] || []).count { _1['pid'] != target.pid && _1['command'] != '(not recorded)' }
    assert_equal 20, missed + recorded
    assert_match(/\b\d+ child/, text.err)
  end

  def test_a_reset_forgets_the_children_that_were_missed
    target = start_forking
    target.ask('jobs')
    memprof!('reset', target.pid)
    assert_nil report(target.pid)['recording']['missed_children']
  end

  def test_children_are_adopted_while_another_command_has_the_lock
    target = start_forking
    File.open("/proc/#{target.pid}/mem") do |lock|
      lock.flock(File::LOCK_EX)
      await_recorded target.pid, [target.ask('fork').to_i]
    end
    assert_nil report(target.pid)['recording']['missed_children']
  end

  def test_grandchildren
    target = start_forking
    pids = Array.new(2) do
      target.ask('fork').to_i.tap do |pid|
        await_recorded target.pid, [pid]
        target.ask('make')
      end
    end
    profile = report(target.pid)
    assert_equal [[target.pid, *pids], 200], [pids_in(profile), made(profile)]
  end

  def test_duration_releases_children_too
    target = start_ruby('forking.rb')
    child = target.ask('fork').to_i
    image = read_only_image(child)
    memprof!('attach', target.pid, '--children', '--duration', 1, '-o', saved)
    wait_until('the keepers have ended') { keepers.empty? }
    assert_equal [[target.pid, 'detached'], [child, 'detached']], report(saved)['processes'].map { _1.values_at('pid', 'state') }
    assert_equal image, read_only_image(child)
  end
end
