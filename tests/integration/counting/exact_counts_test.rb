require_relative '../support/compiling'
require_relative '../support/counting'
require_relative '../support/workload'

class ExactCountsTest < IntegrationTestCase
  include Compiling
  include Counting
  include Workload

  WITH_LIBRARY = Rubies::EACH_BUILD.reject(&:bare)

  on_rubies 'a_mixed_workload', Rubies::ALL + Rubies::EXTRA do |ruby|
    report = record('counting/mixed.rb', ruby: ruby)
    assert_workload report, ruby
    assert_equal ruby.bare || ruby.series == 203 ? 'dwarf' : 'builtin', report['recording']['layout']
  end

  on_rubies 'each_line_agrees_with_object_space', WITH_LIBRARY do |ruby|
    dump = File.join(folder, 'dump.json')
    report = record('counting/traced.rb', dump, ruby: ruby)
    file = File.join(TARGETS, WORKLOAD)
    # Some versions of ObjectSpace put the caches of a method's last call on the line of its `end`.
    objects = File.foreach(dump, mode: 'rb').grep_v(/"type":"IMEMO"/)
    traced = objects.filter_map { _1[/"file":"#{Regexp.escape(file)}", "line":(\d+)/, 1]&.to_i }
    rows = report['sites'].select { _1['file'] == file && !_1['class'].start_with?('(imemo') }.group_by { _1['line'] }
    assert_operator traced.size, :>, 12_000
    counts = rows.transform_values { |same| same.sum { _1['allocated'] } }.select { _2.positive? }
    # Before 3.2, ObjectSpace bills a file's compiled code to the line that required it.
    compiled = report['sites'].select { _1['file'].end_with?('/required.rb') && _1['line'].zero? && !_1['class'].start_with?('(imemo') }
    counts[line_of(WORKLOAD, 'require')] += compiled.sum { _1['allocated'] } if ruby.series < 302
    assert_same_set traced.tally, counts
  end

  on_rubies 'the_first_and_last_instructions_of_a_line' do |ruby|
    script = 'counting/lines.rb'
    classes = { string: 'String', empty_array: 'Array', literal_array: 'Array', empty_hash: 'Hash',
                literal_hash: 'Hash', last_call: 'Item', last_hash: 'Hash', only_string: 'String',
                first_argument: 'Item', second_argument: 'String' }
    # Before 3.3, the interpreter and YJIT leave different positions, and nothing says which is running.
    classes.delete(:second_argument) if ruby.yjit? && ruby.series < 303
    assert_sites classes.transform_values { { _1 => 500 } }, record(script, ruby: ruby), script
  end

  on_rubies 'threads_from_before_and_after_attach', Rubies::GENERATIONS do |ruby|
    script = 'counting/threads.rb'
    assert_sites({ early: { 'Early' => 10_000 }, late: { 'Late' => 15_000 } }, record(script, ruby: ruby), script)
  end

  on_rubies 'jit_code_from_before_and_after_attach', Rubies::ALL.select(&:yjit?) do |ruby|
    script = 'counting/jit.rb'
    report = record(script, ruby: ruby)
    { before: 5000, after: 6000 }.each do |time, count|
      { object: 'Item', array: 'Array', hash: 'Hash', string: 'String' }.each do |kind, name|
        assert_equal({ name => count }, classes_at(report, script, "#{time}_#{kind}"))
      end
    end
  end

  on_rubies 'extensions_from_before_and_after_attach', WITH_LIBRARY & Rubies::GENERATIONS do |ruby|
    script = 'counting/extensions.rb'
    counts = %w[String Array Float Wrapped].to_h { [_1, 300] }
    assert_sites({ early: counts, late: counts }, record(script, *extensions, ruby: ruby), script)
  end

  def test_a_shortfall_is_a_warning_in_every_format
    target = start_measured('counting/extensions.rb', *extensions)
    memprof!('attach', target.pid, env: { 'MEMPROF_FAULT' => 'miss-data-objects' })
    target.ask
    memprof!('detach', target.pid)
    report = report(target.pid)
    counted = Integer(target.ask)
    assert_equal [counted - 600, counted], report['objects'].values_at('allocated', 'vm_allocated')
    assert_match(/missed 600 of the .* too low/, report['warnings'].join)
    %w[text yaml json stats].each do |format|
      assert_match(/warning: memprof missed 600 of/, memprof!('report', target.pid, '--format', format).err)
    end
  end

  private

  def extensions
    %w[early late].map do |name|
      compile("#{name}.so", '-shared', '-fPIC', '-Wl,-z,now', "-DNAME=#{name}", 'counting/extension.c')
    end
  end
end
