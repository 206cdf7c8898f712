require_relative '../support/integration_test_case'
require_relative '../support/heap_target'
require_relative '../support/redmine'

class RedmineLeaksTest < IntegrationTestCase
  include HeapTarget
  include Redmine

  PLANTED = File.join(TARGETS, 'heap/redmine_leaks.rb')
  # The mark of each leak's line, and its holder.
  HOLDERS = {
    'slow' => /\AMetrics::SLOW\z/,
    'listeners' => /\AActiveSupport::Notifications → @notifier → @string_subscribers\["audit.metrics"\]\z/,
    'audit' => / → @audit\z/
  }.freeze

  def test_a_stock_cluster_is_steady_and_three_planted_leaks_get_their_lines
    with_redmine('--workers', 2, '--threads', 2, '--require', PLANTED) do |master, port|
      redmine('load', port, 80, 4)
      stock = leaks_under_load(master, port, 20)
      assert_equal ['steady', [], []], stock.values_at('verdict', 'growing', 'findings')

      RedmineClient.new(port).get('/start-leaking')
      leaks = leaks_under_load(master, port, 30)
      assert_equal 'growing', leaks['verdict']
      slow, listeners, audit = HOLDERS.map { |mark, holder| row_stored_at(mark, holder, leaks['growing'].first(5)) }
      assert_operator slow['entries_added'], :>=, 12
      assert_operator slow['objects'], :>, 500 * slow['entries_added']
      assert_operator listeners['entries_added'], :>=, 3
      assert_equal ['String', 0, 0], [*audit.values_at('class', 'objects'), audit['entries_added'] % 8192]
      assert_operator audit['entries_added'], :>=, 30 * 8192
    end
  end

  private

  # The wait lasts for a second client's requests, so that a slow machine sees as much as a fast one.
  def leaks_under_load(master, port, requests)
    under_load(port) { leaks_during(master) { redmine('load', port, requests) } }
  end

  def row_stored_at(mark, holder, rows)
    row = rows.find { holder.match?(_1['holder']) }
    assert row, "#{holder.inspect} is not among #{rows.map { _1['holder'] }}"
    assert_equal [PLANTED, line_of(PLANTED, mark), 'observed'],
                 row.dig('stores', 0)&.values_at('app_file', 'app_line', 'evidence'), row['holder']
    row
  end
end
