require_relative 'support/integration_test_case'

# The suite's own handling of tests that do not run.
class SkipsTest < IntegrationTestCase
  PASSES = 'def test_passes = assert(true)'.freeze
  SKIPS = 'def test_skips = skip("no luck")'.freeze

  # Gives the exit statuses without and with CI, and keeps the output of the former.
  def outcome(*body, name: 'sample_test.rb', env: {})
    path = File.join(folder, 'integration', name)
    FileUtils.mkdir_p(File.dirname(path))
    File.write(path, ["require '#{__dir__}/support/integration_test_case'", 'class Sample < IntegrationTestCase', *body, 'end'].join("\n"))
    env = { 'MEMPROF_RUBIES' => nil, 'MEMPROF_RUBY18' => nil, 'MEMPROF_NEWEST_ONLY' => nil, **env }
    runs = [nil, 'true'].map { Open3.capture2e({ 'CI' => _1, **env }, RbConfig.ruby, path) }
    @output = runs.first.first
    runs.map { _1.last.exitstatus }
  end

  def test_a_skip_is_shown_and_fails_ci
    assert_equal [0, 0], outcome(PASSES)
    assert_equal [0, 1], outcome(PASSES, SKIPS)
    assert_includes @output, "\nSkipped: sample_test.rb Sample#test_skips: no luck\n"
  end

  def test_a_file_that_runs_nothing_is_skipped
    assert_equal [77, 1], outcome
    assert_equal [77, 1], outcome(SKIPS)
    assert_equal [77, 1], outcome('def test_empty; end')
  end

  def test_a_listed_skip_passes_ci_only_while_its_reason_holds
    no_ruby = 'on_rubies(:rare, []) { flunk }'
    assert_equal [0, 0], outcome(PASSES, no_ruby)
    assert_equal [0, 1], outcome(PASSES, no_ruby, env: ENV.slice('MEMPROF_RUBIES')) if ENV['MEMPROF_RUBIES']
    assert_equal [77, 77], outcome(name: 'rubies/ruby18_heap_test.rb')
    assert_equal [77, 1], outcome(name: 'rubies/ruby18_heap_test.rb', env: { 'MEMPROF_RUBY18' => '/bin/true' })
  end

  def test_a_skip_hides_no_failure
    assert_equal [1, 1], outcome(SKIPS, 'def test_fails = flunk')
    assert_equal [1, 1], outcome(SKIPS, 'def teardown = super.then { flunk }', name: 'rubies/ruby18_heap_test.rb')
  end
end
