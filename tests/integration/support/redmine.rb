require_relative 'integration_test_case'
require_relative '../../bench/redmine/client'

# A Redmine of the test's own, from scripts/redmine.
module Redmine
  def redmine(*arguments, through: [])
    out, err, status = Open3.capture3(*through, File.join(IntegrationTestCase::ROOT, 'scripts/redmine'), *arguments.map(&:to_s))
    assert_predicate status, :success?, out + err
    out
  end

  # Yields its pid and its port.
  def with_redmine(*options, through: [])
    skip 'set MEMPROF_REDMINE=1 to run this' unless ENV['MEMPROF_REDMINE'] == '1'
    port = Integer(redmine('free-port'))
    yield Integer(redmine('start', port, *options, through:)), port
  ensure
    redmine('stop', port) if port
  end

  # Sends one request after another for as long as the block runs.
  def under_load(port, &) = RedmineClient.new(port).keep_requesting(&)
end
