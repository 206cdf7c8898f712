require_relative '../support/integration_test_case'
require_relative '../support/heap_target'

class LeaksWithoutSnapshotTest < IntegrationTestCase
  include HeapTarget

  TARGET = 'heap/unnamed.rb'.freeze
  RUBIES = Rubies::ALL.select { ['debian', Rubies::NEWEST_NAME].include?(_1.name) }.freeze

  def memprof_env = super.merge('MEMPROF_FAULT' => Thread.current[:fault])

  def leaks_with(fault, ruby)
    target = start_ruby(TARGET, ruby:)
    Thread.new do
      Thread.current[:fault] = fault
      result = watch(target.pid, '--format', 'json', duration: '7s', signal: nil) { target.ask }
      assert_predicate result.status, :success?, result.err
      JSON.parse(result.out)
    end
  end

  def row_at(leaks, list, mark)
    leaks[list].find { _1.dig('stores', 0, 'line') == line_of(TARGET, mark) } or flunk "no #{mark} in #{leaks[list]}"
  end

  on_rubies :the_recording_answers, RUBIES do |ruby|
    none, one = %w[no-room-for-snapshot no-room-for-second-snapshot].map { leaks_with(_1, ruby) }.map(&:value)
    { nil => none, 'SEEN' => one }.each do |holder, leaks|
      assert_equal ['growing', false, 2], [*leaks.values_at('verdict', 'snapshots_compared'), leaks['growing'].size]
      assert_match(/too little memory for a snapshot/, leaks['warnings'].first)

      leak = row_at(leaks, 'growing', :leak)
      assert_equal [holder, 'Hash', 'rising', 'observed'], [*leak.values_at('holder', 'class', 'trend'), leak['stores'][0]['evidence']]
      # Each entry keeps 1,000 bytes that another line allocates. The latest are not old yet.
      assert_includes 700..1500, leak['bytes'] / leak['entries_added']
      assert_in_epsilon leak['bytes'] * 3600 / leaks['seconds'], leak['bytes_per_hour'], 0.05

      list = row_at(leaks, 'growing', :link)
      assert_equal [nil, 'unclear', 'inferred'], [*list.values_at('holder', 'trend'), list['stores'][0]['evidence']]
      assert_equal 'levelled', row_at(leaks, 'bounded', :cache)['trend']
    end
    assert_nil none['before']['objects']
  end
end
