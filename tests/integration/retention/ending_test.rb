require_relative '../support/cgroup'
require_relative '../support/integration_test_case'

class EndingTest < IntegrationTestCase
  include Cgroup::Testing

  SCRIPT = 'retention/endings.rb'.freeze
  POD = 'retention/pod.rb'.freeze
  LIMIT = 300 * Cgroup::MIB

  def await_keeper(count = 1) = wait_until('the keeper is watching') { Dir.glob("#{state_folder}/*.rss").size == count }

  # The process is left a zombie until the report is made, since any kernel shows that one's status.
  def ending_of(way, env: {})
    target = start_ruby(SCRIPT)
    memprof!('attach', target.pid, env:)
    await_keeper
    assert_nil report(target.pid)['process']['ended_by']
    target.tell(way)
    wait_until('the keeper has ended') { keepers.empty? }
    report(target.pid)['process'].values_at('ended_by', 'signal')
  end

  def test_an_exit_a_signal_and_an_exec
    assert_equal ['exit', nil], ending_of('exit')
    assert_equal ['exec', nil], ending_of('exec')
    assert_equal ['signal', 9], ending_of('KILL')
    assert_equal ['signal', 15], ending_of('TERM')
  end

  def test_a_process_that_its_parent_collects_at_once
    skip 'needs Linux 6.15' if (File.read('/proc/sys/kernel/osrelease').split('.').first(2).map(&:to_i) <=> [6, 15]).negative?
    { 'KILL' => ['signal', 9], 'exit!' => ['exit', nil] }.each do |way, expected|
      target = start_ruby(SCRIPT)
      memprof!('attach', target.pid)
      await_keeper
      target.tell(way)
      target.finish
      assert_equal expected, report(target.pid)['process'].values_at('ended_by', 'signal')
    end
  end

  def test_nothing_is_claimed_without_evidence
    env = { 'MEMPROF_FAULT' => 'no-exit-status' }
    assert_equal ['exit', nil], ending_of('exit', env:)
    assert_equal ['unknown', nil], ending_of('KILL', env:)
  end

  def kill_for_memory(group, through)
    target = start([*group.prefix, *Rubies::DEBIAN.command, File.join(TARGETS, POD)])
    memprof!('attach', target.pid, through:)
    await_keeper
    target.tell('')
    assert_equal 9, target.finish.termsig
    report(target.pid, '--sort', 'peak').tap do |profile|
      assert_equal ['oom_kill', 9], profile['process'].values_at('ended_by', 'signal')
      assert_equal line_of(POD, 'thumbnail'), profile['sites'].first['line']
    end
  end

  def test_an_oom_kill_has_its_peak_and_its_line
    profile = kill_for_memory(cgroup(memory: LIMIT), [])
    assert_in_epsilon LIMIT, profile['peak']['rss_bytes'], 0.2
    assert_in_epsilon 270_000_000, profile['sites'].first['peak_bytes'], 0.1
  end

  def test_an_oom_kill_that_takes_the_keeper_first
    # A starved keeper needs some time to see it coming.
    group = cgroup(memory: 2 * LIMIT)
    assert_operator kill_for_memory(group, group.prefix)['sites'].first['peak_bytes'], :>, LIMIT
  end

  def test_a_cluster_with_a_dead_worker_has_titles_and_a_report_of_the_living
    script = 'retention/cluster.rb'
    master = start_ruby(script)
    dead, living = master.read_line.split.map(&:to_i)
    memprof!('attach', '--children', master.pid)
    await_keeper(3)
    wait_until('the workers leak') { [dead, living].all? { site(report(_1), script, 'leak', 'String') } }
    Process.kill(:USR1, dead)
    wait_until('the title is saved') { Dir.glob("#{state_folder}/*-#{dead}-*").any? { report(_1)['process']['title'] == 'server: worker 0' } }
    Process.kill(:KILL, dead)
    wait_until('its keeper has ended') { keepers.size == 2 }
    assert_equal 'server: worker 0', report(dead)['process']['title']

    result = memprof!('report', master.pid, '--gc', '--format', 'json')
    assert_operator site(JSON.parse(result.out), script, 'leak', 'String')['retained_bytes'], :>, 0
    assert_match(/exited|ended/, result.err)
  end
end
