require_relative '../support/cgroup'
require_relative '../support/redmine'
require_relative '../support/watching'

# The long forms, which only scripts/soak runs. Each prints what it measured.
class WatchSoakTest < IntegrationTestCase
  include Cgroup::Testing
  include Redmine
  include Watching

  MINUTES = ENV['MEMPROF_SOAK_WATCH_MINUTES']&.to_f
  LEAK = File.join(TARGETS, 'watch/redmine_leak.rb')

  def setup
    super
    skip 'only scripts/soak runs this' unless MINUTES
  end

  def test_oom_kill_of_a_redmine_worker
    group = cgroup
    with_redmine('--workers', 2, '--threads', 2, '--require', LEAK, through: group.prefix) do |master, port|
      redmine('load', port, 100, 4)
      group.leave(350 * MIB)
      watch = start_watch(master)
      await_event(watch, /is being watched/, count: 3)
      leaking = Integer(RedmineClient.new(port).get('/start-leaking'))
      death = under_lossy_load(port) { await_incident(watch, 'death', timeout: 1800) }
      await_event(watch, /is being watched/, count: 4)
      puts watch.events
      assert_equal [leaking, 'oom_kill', 1], [*death['process'].values_at('pid', 'ended_by'), group.oom_kills]
      row = death.dig('leaks', 'growing', 0)
      assert_equal ['PageArchive::PAGES', LEAK, line_of(LEAK, 'leak'), 'IssuesController#show'],
                   [row['holder'], *row['stores'][0].values_at('app_file', 'app_line', 'entry')]
      assert_predicate watch.stop, :success?
    end
  end

  def test_stock_redmine_has_no_incident
    with_redmine('--workers', 2, '--threads', 2) do |master, port|
      watch = start_watch(master)
      await_event(watch, /is being watched/, count: 3)
      under_lossy_load(port) { sleep 60 }
      in_warm_up = incidents
      share = cpu_share(watch) { under_lossy_load(port) { sleep MINUTES * 60 } }
      puts watch.events, format('After the warm-up, the watch took %.3f%% of a CPU, and has an RSS of %.1f MiB.', share * 100, watch.rss.fdiv(MIB))
      assert_empty (incidents - in_warm_up).map { _1['summary'] }
    end
  end

  def test_64_workers_cost_little
    master = start_worker
    watch = watch(master)
    64.times { master.ask('fork') }
    await_event(watch, /is being watched/, count: 65)
    share = cpu_share(watch) { sleep 120 }
    puts format('With 64 workers the watch takes %.2f%% of a CPU, and has an RSS of %.1f MiB.', share * 100, watch.rss.fdiv(MIB))
    assert_operator share, :<, 0.02
    assert_operator watch.rss, :<, 64 * 2 * MIB
    assert_predicate watch.stop, :success?
  end

  def test_memory_levels_off_under_endless_recycling
    master = start_worker
    watch = watch(master, options: %w[--keep 1M])
    sizes = Array.new(36) do |round|
      workers = Array.new(8) { Integer(master.ask('fork')) }
      workers.each { await_watched(watch, _1) }
      sleep 2
      workers.each_with_index { |pid, i| Process.kill(i.zero? ? :KILL : :TERM, pid) }
      await_event(watch, /has ended|was killed/, count: 8 * (round + 1))
      [watch.rss, Dir.children("/proc/#{watch.pid}/fd").size]
    end
    earlier, later = sizes.drop(sizes.size / 2).each_slice((sizes.size + 3) / 4).map { _1.transpose.map(&:min) }
    puts "Over #{sizes.size * 8} workers, the RSS in KiB was #{sizes.each_slice(sizes.size / 6).map { _1[0][0] / 1024 }.join(', ')}."
    assert_operator later[0], :<, earlier[0] + (256 << 10)
    assert_equal earlier[1], later[1]
    assert_operator Dir.children(state_folder).size, :<, 10
    assert_operator Dir.glob("#{incidents_folder}/*/*").sum { File.size(_1) }, :<=, MIB
  end

  private

  def cpu_share(watch)
    began = now
    before = watch.cpu_seconds
    yield
    (watch.cpu_seconds - before) / (now - began)
  end

  # Two clients, so that both workers work. A request to a worker that is killed fails.
  def under_lossy_load(port)
    done = false
    clients = Array.new(2) do
      Thread.new do
        (0..).each do |number|
          done ? break : RedmineClient.new(port).request(number)
        rescue RedmineClient::Error
          sleep 0.1
        end
      end
    end
    yield
  ensure
    done = true
    clients&.each(&:join)
  end
end
