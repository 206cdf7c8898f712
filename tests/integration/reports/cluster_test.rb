require_relative '../support/integration_test_case'

# Reports on a cluster that has lost a process.
class ClusterReportTest < IntegrationTestCase
  SCRIPT = 'worker_pool.rb'.freeze

  def setup
    super
    @master = start_ruby(SCRIPT, ready: false)
    @workers = Array.new(2) { Integer(@master.read_line) }
    memprof!('attach', @master.pid, '--children')
    @workers.each do |pid|
      Process.kill(:USR1, pid)
      assert_equal 'done', @master.read_line
    end
  end

  def teardown
    @master.finish
    super
  end

  def kept(report) = site(report, SCRIPT, 'kept', 'Kept').values_at('allocated', 'retained')

  def assert_one_worker_left(report)
    assert_equal [1000, 500], kept(report)
    assert_equal [nil], report['processes'].select { _1['state'] == 'exited' }.map { _1['retained'] }
    assert_includes report['warnings'], 'retained objects and bytes are those of 2 living processes of the 3; 1 has exited'
  end

  def test_gc_reports_on_the_living
    assert_equal [1000, 1000], kept(report(@master.pid, '--gc'))
    Process.kill(:KILL, @workers.first)
    wait_until('its keeper has ended') { keepers.size == 2 }
    assert_one_worker_left report(@master.pid, '--gc')
    assert_match(/Retained .* which a full GC would keep/, memprof!('report', @master.pid, '--gc').out)
  end

  def test_a_worker_dies_during_the_report
    victim = @workers.last
    reporting = Thread.new { report(@master.pid, '--gc') }
    wait_until('it is being snapshotted') do
      !reporting.alive? || File.read("/proc/#{victim}/status").match?(/^TracerPid:\s*[1-9]/) ||
        !File.read("/proc/#{victim}/task/#{victim}/children").empty?
    end
    Process.kill(:KILL, victim)
    result = reporting.value
    return assert_one_worker_left(result) if result['processes'].any? { _1['state'] == 'exited' }

    assert_equal 1000, kept(result).first
  end

  def test_a_worker_whose_profile_is_lost_counts_as_missed
    Process.kill(:KILL, @workers.first)
    wait_until('its keeper has ended') { keepers.size == 2 }
    lost = Dir.glob("#{state_folder}/**/*.memprof").select { report(_1)['process']['pid'] == @workers.first }
    assert_equal 1, File.delete(*lost)
    memprof!('detach', @master.pid, '-o', saved = File.join(folder, 'saved.memprof'))
    text = memprof!('report', saved)
    assert_match(/warning: memprof missed 1 child /, text.err)
    refute_includes text.out, "the same as Ruby's own count"
    assert_equal 1, report(saved)['recording']['missed_children']
    assert_match(/missed 1 child /, memprof!('merge', saved, '-o', File.join(folder, 'merged.memprof')).err)
    assert_match(/before: memprof missed 1 child /, memprof!('diff', saved, saved).err)
  end
end
