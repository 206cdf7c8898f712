require_relative '../support/integration_test_case'

# Stacks agree with the target's own backtraces, and name their methods alike on every Ruby.
class FramesTest < IntegrationTestCase
  SCRIPT = 'stacks.rb'.freeze

  # The callers of `probe`, innermost first.
  METHODS = {
    'Plain' => ['Cache#store', 'Object#methods_of_all_kinds'],
    'Aliased' => ['Cache#store'],
    'InBlocks' => ['block (2 levels) in Cache#in_blocks', 'Array#map', 'block in Cache#in_blocks', 'Array#each',
                   'Cache#in_blocks'],
    'Defined' => ['block in <class:Cache>'],
    'Missing' => ['Cache#method_missing'],
    'Super' => ['Cache#store', 'SubCache#store'],
    'Single' => ['Foo.bar'],
    'Inherited' => ['Foo.bar'],
    'ModuleFunction' => ['Tools.tool'],
    'Included' => ['Tools::Mixin#mixed'],
    'Extended' => ['Tools::Mixin#mixed'],
    'InLeft' => ['Left#twin'],
    'InRight' => ['Right#twin'],
    'InFiber' => ['Cache#store', 'block in Object#other_stacks'],
    'Resumed' => ['Foo.bar', 'block in Object#other_stacks'],
    'InThread' => ['Cache#store', 'block in Object#other_stacks']
  }.freeze

  on_rubies 'frames', Rubies::ALL + Rubies::EXTRA do |ruby|
    target = start_ruby(SCRIPT, ruby:)
    memprof!('attach', target.pid, '--stacks', 'all')
    check_every_kind_of_frame(target, ruby)
    check_deep_stacks(target, ruby)
    check_replaced_code(target)
  end

  def check_every_kind_of_frame(target, ruby)
    backtraces = JSON.parse(target.ask('everything'))
    rows = stacks_by_class(target)
    backtraces.each do |name, backtrace|
      assert_equal [20], rows.fetch(name).map { _1['allocated'] }, "#{name}: #{rows[name]}"
      assert_backtrace backtrace, rows[name].first['frames'], ruby, name
    end
    METHODS.each do |name, callers|
      methods = rows.fetch(name).first['frames'].map { _1['method'] }
      assert_equal ['Class#allocate', 'Object#probe', *callers], methods.first(callers.size + 2), name
    end
  end

  def check_deep_stacks(target, ruby)
    backtraces = JSON.parse(target.ask('deep'))
    deep, too_deep = stacks_by_class(target).values_at('Deep', 'TooDeep').map { _1.first['frames'] }
    assert_backtrace backtraces['Deep'], deep, ruby, 'Deep'
    assert_equal({ 'method' => '(truncated)', 'file' => '', 'line' => 0 }, too_deep.pop)
    assert_operator too_deep.size, :>, 500
    assert_backtrace backtraces['TooDeep'].first(too_deep.size - 1), too_deep, ruby, 'TooDeep'
  end

  def check_replaced_code(target)
    target.ask('replaced')
    rows = stacks_by_class(target)
    40.times do |generation|
      name = "Generation#{generation}"
      assert_equal [["#{name}#call#{generation}", "#{name}.rb", generation + 1]],
                   rows.fetch("Of#{name}").map { _1['frames'][2].values }
    end
  end

  def stacks_by_class(target)
    profile = report(target.pid, '--by', 'stack')
    assert_nil profile['estimated']
    assert_equal profile['objects']['allocated'], profile['stacks'].sum { _1['allocated'] }
    profile['stacks'].group_by { _1['class'] }
  end

  def assert_backtrace(backtrace, frames, ruby, name)
    frames = frames.drop(1).map(&:values)
    frames.each { _1[0] = _1[0].sub(/[A-Z][\w:]*[#.]/, '') } if ruby.series < 304
    assert_equal backtrace, ruby.series < 304 ? frames : as_ruby_shows(frames, backtrace), name
  end

  # From 3.4 on, a backtrace folds a rescue clause into its method, names evaluated code after its caller,
  # and puts some of Ruby's own code at its caller's line.
  def as_ruby_shows(frames, backtrace)
    hidden = frames.map { _1[1] }.grep(/\A<internal:/) - backtrace.map { _1[1] }
    frames.reverse.each_with_object([]) do |(method, *place), shown|
      method = shown.shift.first if method.start_with?('rescue in ')
      method = shown[1].first if method == '<compiled>'
      shown.unshift([method, *(hidden.include?(place.first) ? shown.first.drop(1) : place)])
    end
  end
end
