require_relative '../support/integration_test_case'
require_relative '../support/heap_target'

# Growth that no holder explains.
class LeakFindingsTest < IntegrationTestCase
  include HeapTarget

  UNEXPLAINED = 'heap/unexplained.rb'.freeze
  RUBIES = Rubies::ALL.select { ['debian', Rubies::NEWEST_NAME].include?(_1.name) }.freeze
  MIB = 1 << 20

  # Gives the block's result for each way to grow.
  def side_by_side(ruby, *names)
    targets = names.map { start_ruby(UNEXPLAINED, _1, ruby:) }
    targets.map { |target| Thread.new { yield target } }.map(&:value)
  end

  def assert_finding(leaks, kind, text, mark: nil, bytes: nil)
    assert_equal [kind], leaks['findings'].map { _1['kind'] }, leaks['findings']
    finding = leaks['findings'].first
    assert_includes finding['text'], text
    assert_includes bytes, finding['bytes'] if bytes
    place = [File.join(TARGETS, UNEXPLAINED), line_of(UNEXPLAINED, mark)] if mark
    assert_includes finding['frames'].map { _1.values_at('file', 'line') }, place if mark
    finding
  end

  on_rubies :growth_that_goes_on, RUBIES do |ruby|
    names = %w[leak_beside_holder gc_disabled holder_of_streams full_cache_of_streams growing_in_place short_lived]
    leak, disabled, streams, *innocent = side_by_side(ruby, *names) { json('leaks', _1.pid, '--duration', '5s') }

    # Each step leaks two fifths of what it adds to the holder.
    kept = by_holder(leak).fetch('KEPT')
    finding = assert_finding(leak, 'native', 'all through the wait.', mark: :malloc,
                                                                      bytes: (kept['bytes'] / 4)..(kept['bytes'] / 2))
    assert_match(/fiddle/, finding['frames'].first['module'])
    assert_equal 0, kept['native_bytes']

    assert_finding(disabled, 'gc_disabled', 'GC.enable', mark: :disabled)

    # zlib takes a little over 256 KiB for a stream, and touches at least the 64 KiB of its hash table.
    row = by_holder(streams).fetch('KEPT')
    assert_includes 60..300, row['native_bytes'] / row['entries_added'] >> 10
    assert_operator row['bytes_per_hour'], :>, row['native_bytes'] * 3600 / (streams['seconds'] + 1)
    assert_equal [[]] * 4, [streams, *innocent].map { _1['findings'] }
  end

  on_rubies :growth_that_happens_once, RUBIES do |ruby|
    names = %w[old_garbage holes_in_malloc free_slots one_block earlier_mapping]
    garbage, holes, slots, block, mapping = side_by_side(ruby, *names) do |target|
      leaks_during(target.pid) { target.ask }
    end
    assert_finding(garbage, 'garbage', 'await a major GC', mark: :old, bytes: (110 * MIB)..(120 * MIB))
    assert_finding(holes, 'fragmentation', 'malloc has not given back', bytes: (100 * MIB)..(140 * MIB))
    assert_finding(slots, 'fragmentation', "slots in Ruby's heap", bytes: (100 * MIB)..(160 * MIB))
    assert_finding(block, 'native', 'a cache or a buffer', mark: :block, bytes: (95 * MIB)..(105 * MIB))
    assert_finding(mapping, 'native', 'mapped without malloc', bytes: (95 * MIB)..(105 * MIB))
  end

  # Up to Ruby 3.2, the Arrays fill the transient heap.
  on_rubies :ordinary_garbage_is_no_growth_outside_the_heap, RUBIES do |ruby|
    side_by_side(ruby, 'young_strings', 'young_arrays') { |target| leaks_during(target.pid) { target.ask } }.each do |leaks|
      assert_operator leaks['rss']['after_bytes'] - leaks['rss']['before_bytes'], :>, 12 * MIB
      assert_equal [[], 0], [leaks['findings'], leaks['rss']['outside_heap_bytes']]
    end
  end

  def test_a_recording_without_native_samples_says_so
    target = start_ruby(UNEXPLAINED, 'one_block')
    memprof!('attach', target.pid)
    finding = assert_finding(leaks_during(target.pid) { target.ask }, 'native', 'has no native samples')
    assert_includes finding['text'], "in malloc's memory"
  end

  def test_growth_just_before_a_death_is_reported_with_its_stack
    target = start_ruby(UNEXPLAINED, 'one_block')
    result = watch(target.pid, '--format', 'json', signal: nil) do
      target.ask
      # No event shows that memprof has polled, which it does five times a second.
      sleep 1
      target.kill
    end
    assert_finding(JSON.parse(result.out), 'native', 'with no snapshot after it', mark: :block)
  end
end
