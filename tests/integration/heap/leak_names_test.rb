require_relative '../support/integration_test_case'
require_relative '../support/heap_target'

# Holders go by the names that a Ruby developer knows.
class LeakNamesTest < IntegrationTestCase
  include HeapTarget

  NAMES = 'heap/names.rb'.freeze
  COUNT = 2500
  WITH_FRAMES = Rubies::ALL.select { _1.series >= 205 }.freeze

  def at(mark) = "at #{File.expand_path(NAMES, TARGETS)}:#{line_of(NAMES, mark)}"

  # Each holder's owner, and the entries that it gains.
  def expected_rows(ruby)
    { "(at_exit) → block #{at(:at_exit)}" => ["(at_exit) → block #{at(:at_exit)}", COUNT],
      "(finalizers) → block #{at(:finalizer)}" => ["(finalizers) → block #{at(:finalizer)}", COUNT],
      'Generated → (methods)' => ['Generated → (methods)', COUNT],
      'Wrapped → (methods)' => ['Wrapped → (methods)', COUNT],
      'Codes → (constants)' => ['Codes → (constants)', COUNT],
      'Symbol.all_symbols' => ['Symbol.all_symbols', 2 * COUNT],
      'LEDGER → @entries' => ['Ledger#@entries', COUNT],
      'LEDGER → @tail' => ['Ledger#@tail', COUNT],
      'LEDGER → @workers' => ["Ledger\#@workers#{' (dead Threads)' if ruby.series >= 205}", COUNT / 100],
      'Ledger → @@audit' => ['Ledger.@@audit', COUNT],
      'Ledger → @known' => ['Ledger.@known', COUNT],
      "Ledger::SEEN#{' → @hash' if ruby.series < 400}" => ['Ledger::SEEN', COUNT],
      '$links' => ['$links', COUNT],
      '$fibers' => ['$fibers', COUNT / 50] }
  end

  def assert_named(leaks, ruby)
    rows = by_holder(leaks).transform_values { _1.values_at('owner', 'entries_added') }
    # Ruby makes a few Symbols of its own.
    rows['Symbol.all_symbols']&.then { _1[1] = _1[1].floor(-2) }
    assert_equal expected_rows(ruby), rows
    assert_equal 2 * COUNT, by_holder(leaks)['LEDGER → @tail']['objects']
  end

  on_rubies(:holders_and_owners, Rubies::OLDEST_AND_NEWEST) do |ruby|
    target = start_ruby(NAMES, ruby:)
    assert_named leaks_during(target.pid) { target.ask("leak #{COUNT}") }, ruby
  end

  def test_dumps_keep_the_names
    target = start_ruby(NAMES)
    before = dump(target, 'before.json')
    target.ask("leak #{COUNT}")
    assert_named json('leaks', before, dump(target, 'after.json')), Rubies::DEBIAN
  end

  on_rubies(:locals_have_their_methods, WITH_FRAMES) do |ruby|
    target = start_ruby(NAMES, ruby:)
    target.ask('hold_in_frames')
    heap = dump(target, 'heap.json')
    paths = %w[Sought Kept Shelved Nested].flat_map { json('why', heap, _1)['paths'] }
    assert_equal [["local sought in hold #{at(:hold)}", 1], ["local kept in capture #{at(:capture)}", 1],
                  ["$shelf → local shelved in shelve #{at(:shelve)}", 1], ["recursion of nest #{at(:nest)}", 99]],
                 paths.map { _1.values_at('path', 'objects') }
  end

  def test_lasting_growth_on_a_stack_is_a_leak_and_a_request_is_not
    target = start_ruby(NAMES)
    target.ask('grow_on_stacks')
    rows = json('leaks', target.pid, '--duration', '12s')['growing']
    assert_equal [["recursion of poll #{at(:poll)}", 'recursion of poll'], ["local head in chain #{at(:chain)}", 'head in chain']],
                 rows.map { _1.values_at('holder', 'owner') }
    assert_equal line_of(NAMES, :link), rows[1]['stores'][0]['line']
  end
end
