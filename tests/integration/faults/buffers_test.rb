require_relative '../support/integration_test_case'

# Every recording hooks Ruby's calls to malloc(). On one CPU, a thread can lose its turn anywhere
# in those hooks, and come back after a compaction, a reset or a detach.
class BufferFaultsTest < IntegrationTestCase
  ROUNDS = Integer(ENV.fetch('MEMPROF_SOAK_BUFFER_ROUNDS', 1))
  OPTIONS = [[], %w[--native --trace malloc], %w[--sample 50], %w[--max-memory 1M --stacks all]].freeze

  def assert_survives(ruby, *arguments)
    target = start([*ONE_CPU, *ruby.command, File.join(TARGETS, 'buffer_storm.rb'), *arguments])
    (OPTIONS * ROUNDS).each do |options|
      memprof!('attach', target.pid, *options, through: ONE_CPU)
      memprof!('reset', target.pid, through: ONE_CPU) if options.empty?
      assert_equal 'all is running', target.ask
      memprof!('detach', target.pid, through: ONE_CPU)
      assert_operator report(target.pid)['objects']['allocated_bytes'], :>, 100_000
    end
    assert_equal 'all is running', target.ask
    assert_predicate target.finish, :success?
  end

  on_rubies('recordings_come_and_go', Rubies::OLDEST_AND_NEWEST) { assert_survives(_1) }

  on_rubies 'recordings_come_and_go_with_ractors', Rubies::ALL.select { _1.name == Rubies::NEWEST_NAME } do |ruby|
    assert_survives ruby, 'ractors'
  end

  # Up to Ruby 3.0, the heap's pages come from malloc(), which is sure to use them again.
  on_rubies 'the_latest_object_is_not_trusted_once_its_page_is_gone', Rubies::ALL.select { _1.name == 'conda-2.7' } do |ruby|
    target = start([*ruby.command, File.join(TARGETS, 'reused_heap_page.rb')])
    memprof!('attach', target.pid, '--sample', '50')
    assert_equal 'refilled', target.ask
    assert_in_delta 300 * 160_000, report(target.pid)['objects']['allocated_bytes'] - 300_000 * 40, 15_000_000
    assert_predicate target.finish, :success?
  end
end
