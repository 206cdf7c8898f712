require_relative '../support/on_request'
require_relative '../support/two_callers'

# `report --budget` and `diff --fail-above`, as a build would use them.
class LimitsTest < IntegrationTestCase
  include OnRequest
  include TwoCallers

  OLD = File.join(ROOT, 'tests/samples/v1.memprof')
  NEW = File.join(ROOT, 'tests/samples/v2.memprof')

  def test_a_budget
    objects = report(NEW)['objects']
    exact = "allocated=#{objects['allocated']},bytes=#{objects['allocated_bytes']},peak=#{objects['peak_bytes']}"
    refute_includes memprof!('report', NEW, '--budget', exact).err, 'over budget'

    result = memprof('report', NEW, '--format', 'json', '--budget', "allocated=#{objects['allocated'] - 1},bytes=1G,peak=150M")
    assert_equal [3, objects], [result.status.exitstatus, JSON.parse(result.out)['objects']]
    assert_equal ['allocated objects: 126,051, which is 1 more than the limit of 126,050',
                  'bytes at the peak: 200.0 MiB, which is 50.0 MiB more than the limit of 150.0 MiB'],
                 result.err.scan(/over budget in (.*)/).flatten
  end

  def test_a_rise
    before, after = [1000, 1500].map { record_two_callers(count: _1) }
    [[before, before, '0'], [after, before, '5%'], [before, after, '900%']].each { memprof!('diff', _1, _2, '--fail-above', _3) }
    result = memprof('diff', before, after, '--fail-above', '5%')
    assert_equal 3, result.status.exitstatus
    assert_includes result.out, 'Widget'
    assert_equal ['allocated objects', 'allocated bytes'], result.err.scan(/^memprof: (.*) rose from .* more than 5%/).flatten
    assert_match(/bytes at the peak rose .* more than 5%/, memprof('diff', before, NEW, '--fail-above', '5%').err)
  end

  def test_a_missing_figure_is_an_error
    memprof!('report', OLD, '--budget', 'allocated=1000000')
    assert_fails '--budget needs the bytes at the peak', 'report', OLD, '--budget', 'allocated=1000000,peak=1G'
    assert_fails 'the first profile: --fail-above needs the allocated bytes', 'diff', OLD, NEW, '--fail-above', '5%'
  end

  def test_wrong_usage
    { 'rss=1G' => 'takes limits such as', 'peak' => 'takes limits such as', 'peak=1G,' => 'takes limits such as',
      'allocated=1M' => 'a whole number of objects', 'bytes=lots' => 'a size such as', 'peak=1G,peak=2G' => 'two limits' }
      .each { |budget, message| assert_fails message, 'report', NEW, '--budget', budget, status: 2 }
    %w[-5% five 5%% nan].each { assert_fails 'takes a percentage', 'diff', NEW, NEW, "--fail-above=#{_1}", status: 2 }
  end
end
