require_relative '../support/integration_test_case'
require_relative '../support/retention_target'

# When retained objects are counted, and how the counts are shown.
class LifecycleTest < IntegrationTestCase
  include RetentionTarget

  def saved = File.join(folder, 'saved.memprof')

  def place(mark) = "#{File.join(TARGETS, SCRIPT)}:#{line_of(SCRIPT, mark)}"

  on_rubies 'detach_counts_once_more', Rubies::OLDEST_AND_NEWEST do |ruby|
    target = start_ruby(SCRIPT, ruby:)
    before = target.ask('collect')
    memprof!('attach', target.pid)
    assert_equal before, target.ask('collections')
    before = perform(target, 'keep 500', 'drop 200', 'collect')
    memprof!('detach', target.pid)
    assert_equal before, target.ask('collections')
    perform(target, 'drop 300', 'collect', 'keep 50')
    assert_equal [5000, 300], counts(report(target.pid), 'kept')
  end

  on_rubies 'reset_forgets_earlier_objects', Rubies::OLDEST_AND_NEWEST do |ruby|
    target = start_attached(ruby:)
    perform(target, 'keep 500', 'churn 100')
    memprof!('reset', target.pid)
    assert_equal [0, 0], report(target.pid)['objects'].values_at('allocated', 'retained')
    perform(target, 'keep 30', 'collect')
    profile = report(target.pid)
    assert_equal [300, 30], counts(profile, 'kept')
    assert_nil counts(profile, 'garbage')
    target.finish
    assert_equal [300, 30], counts(report(target.pid), 'kept')
  end

  def test_the_last_periodic_count_stands_after_a_kill
    target = start_attached('-o', saved)
    perform(target, 'keep 500', 'collect')
    await_checkpoint('kept', [5000, 500])
    target.ask('churn 777')
    target.kill
    profile = report(target.pid)
    assert_equal 'exited', profile['process']['state']
    assert_equal [5000, 500], counts(profile, 'kept')
    assert_equal 777, counts(profile, 'garbage').first
    assert_operator profile['objects']['retained_at'], :<=, profile['recording']['seconds']
  end

  def test_the_timeline_tells_a_leak_from_warm_up_after_a_kill
    target = start_attached('-o', saved)
    target.ask('warm 3000')
    (1..3).each do |round|
      perform(target, 'leak 500', 'collect')
      await_checkpoint('leak', [500 * round] * 2)
    end
    target.kill

    timeline = report(target.pid)['timeline']
    assert_equal timeline.map { _1['seconds'] }.sort, timeline.map { _1['seconds'] }
    points = timeline.select { retained_in(_1, 'Leak') }
    assert_equal [3000], points.map { retained_in(_1, 'Warm') }.uniq
    assert_equal [500, 1000, 1500], points.map { retained_in(_1, 'Leak') }.uniq & [500, 1000, 1500]
    points.each do |point|
      assert_operator point['live_objects'], :>, point['retained']
      assert_includes (1 << 20)..(1 << 30), point['rss_bytes']
    end
    over_time = memprof!('report', target.pid).out[/^Over time.*/m]
    assert_match(/ KiB +Leak +#{Regexp.escape(place('leak'))}$/, over_time)
  end

  def test_reset_starts_a_new_timeline
    target = start_attached('-o', saved)
    target.ask('warm 3000')
    await_checkpoint('warm', [3000, 3000])
    memprof!('reset', target.pid)
    target.ask('leak 10')
    await_checkpoint('leak', [10, 10])
    assert_equal [nil], report(target.pid)['timeline'].map { retained_in(_1, 'Warm') }.uniq
  end

  def test_text_sort_and_stats
    target = start_attached
    perform(target, 'keep 1000', 'churn 20000', 'leak 2000', 'collect')
    garbage, kept, leak = [%w[20,000 0 Garbage], %w[10,000 1,000 Kept], %w[2,000 2,000 Leak]].map do |row|
      [*row, place(row.last.downcase)]
    end
    assert_equal [garbage, kept, leak].map { _1.values_at(0, 2, 3) }, text_rows(target, 3, '--sort', 'allocated')
    assert_equal [leak, kept], text_rows(target, 2, '--sort', 'retained')

    stats = memprof!('report', target.pid, '--format', 'stats').out.lines(chomp: true)
    assert_equal ["2000 #{place('leak')}:Leak", "1000 #{place('kept')}:Kept"], stats.first(2)
    assert_empty stats.grep(/:Garbage$/)
  end

  # Without the columns of bytes.
  def text_rows(target, count, *options)
    text = memprof!('report', target.pid, *options).out
    text[/^ *ALLOCATED [ A-Z]+ SITE\n(.*)/m, 1].lines.first(count).map { _1.gsub(/[\d.]+ [KM]?i?B /, '').split }
  end

  def retained_in(point, class_name) = point['sites'].find { _1['class'] == class_name }&.fetch('retained')

  def await_checkpoint(mark, expected)
    wait_until("a checkpoint has #{expected}") do
      sleep 0.05
      counts(report(saved), mark) == expected
    end
  end
end
