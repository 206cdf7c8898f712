require_relative '../support/integration_test_case'
require_relative '../support/retention_target'

# Retained counts stay exact whatever the GC does to the heap.
class HeapTest < IntegrationTestCase
  include RetentionTarget

  on_rubies 'counts_follow_the_objects' do |ruby|
    target = start_attached(ruby:)
    collections = perform(target, 'keep 1000', 'churn 5000', 'collect')
    profile = report(target.pid)
    assert_equal [10_000, 1000], counts(profile, 'kept')
    assert_equal profile['sites'].sum { _1['retained'] }, profile['objects']['retained']
    assert_equal collections, target.ask('collections'), 'memprof started a GC'
    # The GC is conservative, and may keep one that looks dead.
    assert_equal [5000, target.ask('instances').split.last.to_i], counts(profile, 'garbage')

    perform(target, 'drop 400', 'collect')
    assert_equal [10_000, 600], counts(report(target.pid), 'kept')
    assert_equal '0 0', perform(target, 'drop 600', 'collect', 'instances'), 'memprof kept objects alive'

    alive = perform(target, 'keep 70', 'collect', 'instances').to_i
    assert_in_delta 70, alive, 2
    assert_equal 0, target.finish.exitstatus
    profile = report(target.pid)
    assert_equal 'exited', profile['process']['state']
    assert_equal [10_700, alive], counts(profile, 'kept')
  end

  on_rubies 'pages_are_released_and_reused', Rubies::GENERATIONS do |ruby|
    target = start_attached(ruby:)
    peak = perform(target, 'strings 200000 5', 'pages').to_i
    perform(target, 'drop 199900', 'collect', 'collect', 'collect')
    assert_operator target.ask('pages').to_i, :<, peak unless ruby.series >= 304 # which keeps them, empty
    assert_equal [200_000, 100], counts(report(target.pid), 'strings', 'String')

    perform(target, 'arrays 10000 7', 'arrays 10000 17', 'arrays 5000 70', 'collect')
    profile = report(target.pid)
    assert_equal [200_000, 100], counts(profile, 'strings', 'String')
    assert_equal [25_000, 25_000], counts(profile, 'arrays', 'Array')

    perform(target, 'drop 25050', 'collect', 'collect', 'keep 5000', 'collect')
    profile = report(target.pid)
    assert_equal [200_000, 0], counts(profile, 'strings', 'String')
    assert_equal [25_000, 50], counts(profile, 'arrays', 'Array')
    assert_equal [50_000, 5000], counts(profile, 'kept')
  end

  # Objects from before the attach move too, onto the slots of recorded garbage.
  { 'compact' => 207, 'move_everything' => 207, 'auto_compact' => 300 }.each do |way, since|
    on_rubies way, (way == 'compact' ? Rubies::EACH_BUILD : Rubies::GENERATIONS).select { _1.series >= since } do |ruby|
      target = start_attached(ruby:, old_objects: 20_000)
      moved = perform(target, 'churn 40000', 'keep 2000', 'strings 500 100', way)
      assert_operator moved.to_i, :>, 500
      perform(target, 'keep 1000', way, 'collect')
      profile = report(target.pid)
      assert_equal [40_000, 0], counts(profile, 'garbage')
      assert_equal [30_000, 3000], counts(profile, 'kept')
      assert_equal [500, 500], counts(profile, 'strings', 'String')
    end
  end

  # Stopped at moments all through a compaction, the heap is what a report that races with one sees.
  on_rubies 'in_the_middle_of_a_compaction', Rubies::GENERATIONS.select { _1.series >= 300 && !_1.yjit? && !_1.bare } do |ruby|
    target = start_attached(ruby:)
    3.times do |round|
      perform(target, 'hoard 60000', 'keep 3000', 'release')
      perform(target, 'collect', 'collect')
      expected = target.ask('instances').split.map(&:to_i)
      target.tell('compact')
      stop_once_objects_have_moved(target)
      profile = report(target.pid)
      Process.kill(:CONT, target.pid)
      target.read_line
      assert_in_delta expected[0], counts(profile, 'kept').last, 2, "round #{round}"
      assert_in_delta expected[1], counts(profile, 'hoarded', 'Garbage').last, 2, "round #{round}"
    end
  end

  # Ruby locks each page that it has emptied. If that passes unseen, it is stopped afterwards.
  def stop_once_objects_have_moved(target)
    locked = -> { File.read("/proc/#{target.pid}/maps").scan('---p').size }
    at_first = locked.call
    nil until target.output.wait_readable(0) || locked.call > at_first
    Process.kill(:STOP, target.pid)
  end

  on_rubies 'survivors_are_those_that_object_space_traced', Rubies::EACH_BUILD.reject(&:bare) do |ruby|
    target = start_attached(ruby:)
    traced = perform(target, 'trace', 'mix 40000', 'traced_survivors').split.to_h { _1.split('=') }
    profile = report(target.pid)
    { mixed_string: 'String', mixed_array: 'Array', mixed_hash: 'Hash', mixed_object: 'Kept' }.each do |mark, name|
      assert_equal traced.fetch("#{line_of(SCRIPT, mark)}:#{name}").to_i, counts(profile, mark, name).last, mark
    end
  end
end
