require 'yaml'
require_relative '../support/tracing'

# The two tracers that are on by default, and what all have in common.
class ProcessTest < IntegrationTestCase
  include Tracing

  STAT = 'GC.stat.values_at(:count, :minor_gc_count, :major_gc_count, :time)'.freeze
  COLLECT = "GC.enable; kept = Array.new(150_000) { [] }; 2.times { GC.start }; GC.start(full_mark: false); GC.disable; #{STAT}".freeze

  def assert_gc(before, after, figures)
    assert_equal after.first(3).zip(before).map { _1 - _2 }, figures.values_at('calls', 'minor', 'major')
    return assert_nil(figures.fetch('time_ms')) unless after.last

    assert_in_delta after.last - before.last, figures['time_ms'], 1
    assert_includes (figures['time_ms'] / figures['calls'] / 10)..(figures['time_ms'] * 0.9), figures['longest_pause_ms']
  end

  on_rubies(:gc_agrees_with_gc_stat, Rubies::EACH_BUILD) do |ruby|
    start_evaluator(ruby: ruby)
    first = evaluate("GC.start; GC.disable; #{STAT}")
    memprof!('attach', target.pid)
    second = evaluate(COLLECT)
    assert_gc first, second, traced('gc')
    memprof!('reset', target.pid)
    assert_equal [0, 0], traced('gc').values_at('calls', 'longest_pause_ms').map(&:to_i)
    third = evaluate(COLLECT)
    memprof!('detach', target.pid)
    evaluate(COLLECT)
    assert_gc second, third, traced('gc')
  end

  on_rubies(:the_longest_pause_is_a_whole_collection, Rubies::OLDEST_AND_NEWEST.select { _1.series >= 301 }) do |ruby|
    start_evaluator('kept = Array.new(200_000) { [] }; GC.start; GC.disable', ruby: ruby)
    memprof!('attach', target.pid)
    longest = evaluate('Array.new(4) { before = GC.total_time; GC.start; [] && GC.total_time - before }.max')
    assert_in_epsilon longest / 1e6, traced('gc')['longest_pause_ms'], 0.05
  end

  def test_figures_reach_to_the_exit
    code = "x = 'x' * 50_000_000; 3.times { GC.start }; GC.disable; at_exit { p [GC.count, Process.times.utime * 1000] }"
    count, user_time = JSON.parse(memprof!('run', '--', *Rubies::DEBIAN.command, '-e', code).out)
    tracers = report['tracers']
    assert_equal %w[gc resources], tracers.keys
    assert_equal count, tracers['gc']['calls']
    assert_in_delta user_time, tracers['resources']['user_time_ms'], 30
    assert_operator tracers['resources']['peak_rss_bytes'], :>, 50_000_000
  end

  def test_resources
    start_evaluator("def cpu = Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID, :float_millisecond)")
    before = evaluate('nil until cpu > 300; cpu')
    memprof!('attach', target.pid)
    after = evaluate(<<~RUBY)
      Thread.new { 100.times { sleep 0.0001 } }.join
      ('x' * 80_000_000).clear
      300_000.times { Object.new }
      cpu
    RUBY
    figures = traced('resources')
    assert_in_delta after - before, figures['user_time_ms'] + figures['system_time_ms'], 30
    assert_operator figures['voluntary_switches'], :>=, 90
    assert_operator figures['minor_faults'], :>=, 80_000_000 / (2 << 20)
    status = File.read("/proc/#{target.pid}/status")
    assert_in_epsilon status[/VmRSS:\s*(\d+)/, 1].to_i * 1024, figures['rss_bytes'], 0.05
    assert_operator figures['peak_rss_bytes'], :>, figures['rss_bytes'] + 60_000_000
  end

  def test_only_the_chosen_tracers_are_on
    start_evaluator
    { 'none' => nil, 'redis,fd' => %w[fd redis],
      'all' => %w[gc resources fd malloc mysql postgres sqlite memcache redis requests] }.each do |list, expected|
      trace(list)
      execute('[]')
      await_idle(target)
      memprof!('detach', target.pid)
      assert_equal [expected], [report(target.pid)['tracers']&.keys]
    end
    assert_equal report(target.pid)['tracers'], YAML.safe_load(memprof!('report', target.pid, '--format', 'yaml').out)['tracers']
    text = memprof!('report', target.pid).out
    assert_match(/^Tracer fd\nCALLS +TIME +MEAN +REQUESTED +ACTUAL +FUNCTION\n/, text)
    assert_match(/^ +1 +([\d.]+ ms) +\1 +4 B +4 B +writev?$/, text)
    assert_match(/^Tracer redis: nothing was counted$/, text)
  end

  def test_an_unknown_tracer_is_refused
    ['gc,mongo', 'gc,', 'none,gc'].each do |list|
      result = memprof('attach', Process.pid, '--trace', list)
      assert_equal 2, result.status.exitstatus
      assert_match(/--trace takes all, none or some of gc,resources,fd,/, result.err)
    end
  end
end
