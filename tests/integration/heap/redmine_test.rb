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
      rows = by_holder(leaks_during(pid) { redmine('load', port, 50, 2) }).first(5).to_h
      assert_equal 20, rows.fetch('Metrics::SLOW')['entries_added']
      assert_operator rows['Metrics::SLOW']['objects'], :>, 15_000
      assert_equal 5, rows.fetch('ActiveSupport::Notifications → @notifier → @string_subscribers["audit.metrics"]')['entries_added']
      audit = rows.values.find { _1['holder'].end_with?(' → @audit') }
      assert_equal ['String', 0, 50 * 8192], audit.values_at('class', 'objects', 'entries_added')
    end
  end
end
