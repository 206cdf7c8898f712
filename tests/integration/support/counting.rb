require_relative 'integration_test_case'

# For the targets in tests/targets/counting, which do their work inside `measured`.
module Counting
  # Records that work, checks the totals against both of Ruby's counts, and gives the report.
  # `counts_moves` is for a Ruby whose GC.stat counts each object that it moves as allocated.
  def record(script, *arguments, attach: [], env: {}, counts_moves: false, api_only: false, **options)
    target = start_measured(script, *arguments, **options)
    memprof!('attach', target.pid, *attach, env: env)
    assert_equal 'ready', target.ask
    memprof!('detach', target.pid)
    counted = Integer(target.ask)
    assert_predicate target.finish, :success?
    report = report(target.pid)
    allocated = report['objects']['allocated']
    assert_operator counted, :>, allocated if counts_moves
    assert_exact_totals counts_moves ? allocated : counted, report, api_only: api_only
    report
  end

  def start_measured(script, *arguments, **options)
    start_ruby(script, *arguments, env: { 'RUBYOPT' => '--disable-gems' }, **options).tap { assert_equal 'ready', _1.ask }
  end

  def assert_exact_totals(counted, report, api_only: false)
    assert_equal [counted] * 3,
                 [*report['objects'].values_at('allocated', 'vm_allocated'), report['sites'].sum { _1['allocated'] }],
                 'allocated, vm_allocated and the sum over sites, against GC.stat in the target'
    expected = api_only ? [true] : nil
    assert_equal [expected], [report['warnings']&.map { _1.include?('used its API') }], report['warnings']
  end

  # A failure shows only what differs.
  def assert_same_set(expected, found)
    assert_equal expected.to_a - found.to_a, found.to_a - expected.to_a
  end

  # `expected` is {mark => {class => count}}. Other classes may share those lines.
  def assert_sites(expected, report, script)
    found = expected.to_h do |mark, counts|
      [mark, counts.to_h { |name, _| [name, site(report, script, mark, name)&.fetch('allocated')] }]
    end
    assert_same_set expected, found
  end

  # {class => count} for a marked line, without buffers and the VM's internal objects.
  def classes_at(report, script, mark)
    place = [File.expand_path(script, IntegrationTestCase::TARGETS), line_of(script, mark)]
    rows = report['sites'].select { _1.values_at('file', 'line') == place }
    rows.to_h { _1.values_at('class', 'allocated') }.reject { |name, _| name.match?(/\A\((imemo|hidden|node|buffer)/) }
  end
end
