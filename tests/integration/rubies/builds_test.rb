require_relative '../support/compiling'
require_relative '../support/counting'
require_relative '../support/on_request'
require_relative '../support/workload'

# However Ruby was compiled, it is counted exactly, or refused with the reason and left as it was.
class BuildsTest < IntegrationTestCase
  include Compiling
  include Counting
  include OnRequest
  include Workload

  REFUSALS = { 'unexported' => 'has no symbols for it; link it with -rdynamic' }.freeze
  LEAKING = 'rubies/leaking.rb'.freeze
  REFUSED, COUNTED = Rubies::OTHER_BUILDS.partition { REFUSALS.key?(_1.name) }

  on_rubies 'a_mixed_workload', COUNTED do |ruby|
    report = record('counting/mixed.rb', ruby: ruby)
    assert_workload report, ruby
    assert_equal 'builtin', report['recording']['layout']
  end

  on_rubies 'run_records_from_the_first_line_to_exit', COUNTED do |ruby|
    profile = File.join(folder, 'saved.memprof')
    program = 'KEPT = Array.new(300) { Object.new }; 500.times { Rational(1, 3) }; GC.start'
    memprof!('run', '--stacks', 'all', '-o', profile, '--', *ruby.command, '-e', program)
    kept = report(profile, '--by', 'stack')['stacks'].find { _1['class'] == 'Object' }
    array_new = ruby.series >= 303 ? 'Array.new' : 'Class#new'
    assert_equal [300, 300, ['Class#new', 'block in <main>', 'Array#initialize', array_new, '<main>']],
                 [*kept.values_at('allocated', 'retained'), kept['frames'].map { _1['method'] }]
    assert_nil report(profile)['warnings']
  end

  on_rubies 'tracers_native_stacks_and_snapshots', COUNTED do |ruby|
    target = start_ruby(LEAKING, ruby: ruby)
    memprof!('attach', target.pid, '--trace', 'all', '--native')
    assert_equal 'done', target.ask
    report = report(target.pid, '--gc')
    assert_equal [500, 20_000], site(report, LEAKING, :leak, 'Leak').values_at('retained', 'retained_bytes')
    assert_includes memprof!('why', target.pid, 'Leak').out, 'Registry::LEAKS[*]'

    gc, fd, malloc = report['tracers'].values_at('gc', 'fd', 'malloc')
    path = File.expand_path(LEAKING, TARGETS)
    buffers = line_of(LEAKING, :buffers)
    assert_operator gc['major'], :>=, 1
    assert_equal File.size(path), fd['files'].find { _1['file'] == path }['read_bytes']
    assert_in_delta 4_000_000, malloc['sites'].find { _1['line'] == buffers }['requested'], 2000
    assert_equal ['String#*', buffers], report['native'].first['frames'].first.values_at('method', 'line')
    assert_empty report['warnings'].to_a.grep_v(/has no build id/)
  end

  on_rubies 'a_refusal', REFUSED do |ruby|
    target = start_idle(ruby: ruby)
    assert_untouched(target) { assert_fails REFUSALS.fetch(ruby.name), 'attach', target.pid }
  end

  # Here rb_newobj_of() leaves plain objects to another allocator.
  on_rubies 'an_allocator_that_calls_another', Rubies::ALL.select { _1.name == 'conda-3.3' } do |ruby|
    report = record('rubies/nested.rb', ruby: ruby)
    assert_sites({ nested: { 'Object' => 700 } }, report, 'rubies/nested.rb')
  end

  def test_such_a_call_that_cannot_be_redirected_is_refused
    library = compile('libruby.so', '-shared', '-fPIC', '-O1', '-fno-plt', 'rubies/nested_allocators.c')
    target = start(['sh', '-c', 'echo ready; read line'], env: { 'LD_PRELOAD' => library })
    assert_untouched(target) do
      result = memprof('attach', target.pid, '--untested-ruby')
      assert_equal 1, result.status.exitstatus
      assert_match(/^memprof: .*would be counted twice/, result.err)
    end
  end
end
