require_relative '../support/redmine'

class RedmineTest < IntegrationTestCase
  include Redmine

  def test_an_unmodified_puma_serving_redmine
    with_redmine do |pid, port|
      code = read_only_image(pid)
      memprof!('attach', pid)
      redmine('load', port, 20, 3)
      live = report(pid)
      memprof!('detach', pid)
      assert_equal code, read_only_image(pid).slice(*code.keys)
      redmine('load', port, 3)

      assert_equal 'attached', live['process']['state']
      assert_operator live['objects']['allocated'], :>, 100_000
      check_final report(pid)
      assert_empty %w[activerecord activesupport actionview (app)] - report(pid, '--by', 'gem')['gems'].map { _1['gem'] }
    end
  end

  private

  def check_final(report)
    objects = report['objects']
    assert_equal [objects['allocated']] * 2, [objects['vm_allocated'], report['sites'].sum { _1['allocated'] }]
    assert_equal ['builtin', 0], report['recording'].values_at('layout', 'dropped')
    assert_nil report['warnings']
    assert_empty %w[Issue Project ActionDispatch::Request] - report['sites'].map { _1['class'] }
  end
end
