require_relative '../support/counting'
require_relative '../support/heap_target'

# Link-time optimisation copies the allocator into functions that cannot be hooked as a whole.
class LtoTest < IntegrationTestCase
  include Counting
  include HeapTarget

  BUILDS = Rubies::OTHER_BUILDS.select { _1.name.start_with?('lto') }.freeze
  INLINED = 'rubies/inlined.rb'.freeze
  LEAKING = 'rubies/leaking.rb'.freeze
  MARKS = { wide: 'Wide', failure: 'Failure', rational: 'Rational', regexp: 'Regexp' }.freeze
  CYCLES = Integer(ENV.fetch('MEMPROF_SOAK_CYCLES', 4))

  on_rubies 'each_copy_is_counted', BUILDS do |ruby|
    report = record(INLINED, ruby:)
    counts = MARKS.to_h { |mark, name| [name, site(report, INLINED, mark, name)&.values_at('allocated', 'retained')] }
    assert_equal MARKS.values.to_h { [_1, [300, 300]] }, counts
  end

  on_rubies 'copies_that_cannot_be_hooked_are_owned_up_to', BUILDS.select { _1.name == 'lto-partial' } do |ruby|
    env = { 'MEMPROF_FAULT' => 'no-slow-branches' }
    target = start_measured(INLINED, ruby:)
    assert_empty json('inspect', target.pid)['limits']
    assert_match(/\A\d+ of the allocator's inlined copies/, json('inspect', target.pid, env:)['limits'].join)
    memprof!('attach', target.pid, env:)
    target.ask
    assert_match(/missed [\d,]+ of the .* too low; a missed object may count as retained/, report(target.pid)['warnings'].join)
    assert_match(/the recording missed \d+ of Ruby's allocations/, memprof!('heap', target.pid).err)
  end

  on_rubies 'a_starved_process_survives_many_attaches', BUILDS do |ruby|
    target = start([*ONE_CPU, *ruby.command, File.join(TARGETS, 'stormy.rb')])
    start([*ONE_CPU, 'sh', '-c', 'while :; do :; done'], ready: false)
    code = read_only_image(target.pid)
    CYCLES.times do
      memprof!('attach', target.pid)
      Process.kill(:USR1, target.pid)
      assert_equal 'allocated 1000', target.ask('allocate 1000')
      memprof!('detach', target.pid)
      assert_equal 1000, site(report(target.pid), 'stormy.rb', :counted, 'Counted')['allocated']
    end
    assert code == read_only_image(target.pid), 'the code is not as it was'
    assert_predicate target.finish, :success?
  end

  def leak_in(target)
    leaks = leaks_during(target.pid) { 3.times { target.ask } }
    stores = by_holder(leaks).fetch('Registry::LEAKS')['stores']
    [stores.map { _1.values_at('evidence', 'app_line') }, leaks['warnings']]
  end

  on_rubies 'leaks_sees_the_store', BUILDS do |ruby|
    assert_equal [[['observed', line_of(LEAKING, :leak)]], nil], leak_in(start_ruby(LEAKING, ruby:))
  end

  def memprof_env = { **super, 'MEMPROF_FAULT' => @fault }.compact

  on_rubies 'with_no_allocator_only_recording_is_refused', Rubies::OLDEST_AND_NEWEST do |ruby|
    @fault = 'no-allocator'
    target = start_ruby(LEAKING, ruby:)
    refusal = /cannot hook the allocator .*; `leaks`, `heap`, `why`, `dump` and `maps` work without it/
    assert_match refusal, memprof('attach', target.pid).err
    assert_match refusal, json('inspect', target.pid)['obstacle']

    stores, warnings = leak_in(target)
    assert_equal [['observed', line_of(LEAKING, :leak)]], stores
    assert_match(/allocator of this build of Ruby cannot be hooked/, warnings.join)
    assert_includes memprof!('why', target.pid, 'Leak').out, 'Registry::LEAKS[*]'
    assert_includes memprof!('heap', target.pid).out, '@buffers'
    assert_operator objects_in(dump(target, 'heap.json')).size, :>, 1500
    assert_match(/Ruby heap/i, memprof!('maps', target.pid).out)
  end
end
