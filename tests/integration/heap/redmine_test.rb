require 'net/http'
require_relative '../support/integration_test_case'
require_relative '../support/heap_target'
require_relative '../support/redmine'

class RedmineLeaksTest < IntegrationTestCase
  include HeapTarget
  include Redmine

  def test_stock_redmine_is_steady_and_three_planted_leaks_are_named
    with_redmine('--require', File.join(TARGETS, 'heap/redmine_leaks.rb')) do |pid, port|
      redmine('load', port, 40, 2)
      steady = leaks_during(pid) { redmine('load', port, 30, 2) }
      assert_equal ['steady', []], steady.values_at('verdict', 'growing')

      Net::HTTP.start('127.0.0.1', port, nil) { _1.get('/start-leaking') }
      rows = leaks_during(pid) { redmine('load', port, 50, 2) }['growing']
      assert_equal [['Metrics::SLOW', 20], ['ActiveSupport::Notifications → @notifier → @string_subscribers["audit.metrics"]', 5]],
                   rows.first(2).map { _1.values_at('holder', 'entries_added') }
      assert_operator rows[0]['objects'], :>, 15_000
      assert_match(/ → @audit\z/, rows[2]['holder'])
      assert_equal ['String', 0, 50 * 8192], rows[2].values_at('class', 'objects', 'entries_added')
    end
  end
end
