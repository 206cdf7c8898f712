require_relative '../support/integration_test_case'

# The bytes that a default recording counts: slots, and buffers from malloc() or the transient heap.
class CountingBytesTest < IntegrationTestCase
  SIZES = 'counting/sizes.rb'.freeze
  BUFFERS = 'counting/buffers.rb'.freeze

  def bytes_at(report, script, mark, key = 'allocated_bytes')
    place = [File.join(TARGETS, script), line_of(script, mark)]
    report['sites'].select { _1.values_at('file', 'line') == place }.sum { _1[key] }
  end

  def sizes_in(answer) = answer.split.to_h { _1.split('=') }.transform_values { Integer(_1) }

  def assert_sizes(*options, ruby: Rubies::DEBIAN)
    target = start_ruby(SIZES, ruby: ruby)
    memprof!('attach', target.pid, *options)
    sizes = sizes_in(target.ask)
    # The Rubies without a standard library are built from Debian's source.
    sizes = sizes_in(start_ruby(SIZES).ask) if ruby.bare
    report = report(target.pid, '--top', 1000)
    assert_equal 17, sizes.size
    # Ruby 2.6 reports a table for a Hash that has none yet.
    sizes.delete('empty_hash') if ruby.series == 206
    counted = sizes.to_h { |mark, _| [mark, bytes_at(report, SIZES, mark)] }
    wrong = sizes.reject { |mark, size| (counted[mark] - size).abs <= size * 0.03 }
    assert_empty(wrong.map { |mark, size| "#{mark}: #{counted[mark]} for #{size}" })
    assert_operator bytes_at(report, SIZES, :collect), :<, 4000
  end

  on_rubies('each_line_agrees_with_object_space', Rubies::ALL + Rubies::OTHER_BUILDS) { assert_sizes(ruby: _1) }

  def test_the_tracers_of_malloc_change_nothing = assert_sizes('--native', '--trace', 'malloc,requests')

  def test_a_stack_for_every_object_changes_nothing = assert_sizes('--stacks', 'all')

  def record_buffers(*options, ruby: Rubies::DEBIAN, request: '', **memprof_options)
    start_ruby(BUFFERS, ruby: ruby).tap do |target|
      memprof!('attach', target.pid, *options, **memprof_options)
      assert_equal 'done', target.ask(request)
    end
  end

  # The sum of `key` over the stacks that pass through a method.
  def under(report, method, key)
    report['stacks'].select { |stack| stack['frames'].any? { _1['method'].match?(/\b#{method}\z/) } }.sum { _1[key] }
  end

  def by_stack(target, *options) = report(target.pid, '--by', 'stack', '--top', 10_000, *options)

  on_rubies 'large_buffers_and_their_owners_have_stacks', Rubies::GENERATIONS do |ruby|
    # So few objects are sampled that only the bytes can have given these stacks.
    target = record_buffers('--stacks', 1_000_000_000, ruby: ruby)
    stacks = by_stack(target)
    assert_in_epsilon 1_000_000, under(stacks, 'whole', 'allocated_bytes'), 0.01
    assert_in_epsilon 12_000_000, under(stacks, 'first_caller', 'allocated_bytes'), 0.2
    assert_in_epsilon 4_000_000, under(stacks, 'second_caller', 'allocated_bytes'), 0.35
    kept = by_stack(target, '--gc')
    sizes = { 'whole' => 200_000, 'appended' => 300_000, 'mapped' => 240_000 }
    # Before 2.4, each entry of a Hash is a small buffer of its own.
    sizes['table'] = 120_000 if ruby.series >= 204
    sizes.each do |method, bytes|
      assert_includes (5 * bytes)..(15 * bytes), under(kept, method, 'retained_bytes'), method
    end

    report = report(target.pid, '--top', 1000)
    assert_equal(*report['objects'].values_at('vm_allocated', 'allocated'))
    assert_equal 5, site(report, BUFFERS, :appended_object, 'String')['allocated']
    assert_includes 1_000_000..2_100_000, site(report, BUFFERS, :logged, '(buffer)')['allocated_bytes']
    assert_in_epsilon 8000 * 2041, bytes_at(report, BUFFERS, :small), 0.01
  end

  on_rubies 'sampling_keeps_large_buffers_exact', Rubies::OLDEST_AND_NEWEST do |ruby|
    report = report(record_buffers('--sample', 1000, ruby: ruby, request: 'alternating').pid, '--top', 1000)
    whole = site(report, BUFFERS, :whole, 'String')
    assert_equal [5, 5 * 200_041], whole.values_at('allocated', 'allocated_bytes')
    assert_in_epsilon 16_000 * 2041, site(report, BUFFERS, :small, 'String')['allocated_bytes'], 0.3
    assert_includes 8000 * 1400..8000 * 4000, bytes_at(report, BUFFERS, :zeroed)
  end

  on_rubies 'a_shared_buffer_stays_with_the_line_that_made_it', Rubies::OLDEST_AND_NEWEST do |ruby|
    [[], ['--sample', 2]].each do |options|
      target = record_buffers(*options, ruby: ruby)
      [[], ['--gc']].each do |counting|
        report = report(target.pid, '--top', 1000, *counting)
        assert_in_epsilon 5 * 400_000, bytes_at(report, BUFFERS, :sliced, 'retained_bytes'), 0.01
        assert_operator bytes_at(report, BUFFERS, :slice, 'retained_bytes'), :<, 2000
      end
    end
  end

  # The YJIT of Ruby 3.1 is written in C, so its calls do count. They are few.
  on_rubies 'a_jit_compiler_has_no_buffers', Rubies::ALL.select(&:yjit?) do |ruby|
    target = start_ruby('counting/compiled.rb', ruby: ruby)
    memprof!('attach', target.pid)
    target.ask
    assert_includes 1_000_000..(ruby.series == 301 ? 4_000_000 : 1_200_000), report(target.pid)['objects']['allocated_bytes']
  end

  on_rubies 'each_ractor_has_its_bytes', Rubies::GENERATIONS.select { _1.series >= 301 && !_1.bare } do |ruby|
    report = report(record_buffers(ruby: ruby, request: 'ractors').pid, '--top', 1000)
    assert_in_epsilon 40 * 200_041, bytes_at(report, BUFFERS, :whole), 0.01
    assert_in_epsilon 6000 * 2041, bytes_at(report, BUFFERS, :small), 0.01
  end

  def test_a_reset_starts_the_bytes_again
    target = record_buffers
    memprof!('reset', target.pid)
    target.ask
    assert_equal 5 * 200_041, site(report(target.pid, '--top', 1000), BUFFERS, :whole, 'String')['allocated_bytes']
  end

  # From 3.2 on, Ruby may have a JIT that leaves a stale pc, which the next test covers.
  on_rubies 'bytes_are_counted_without_reading_frames', [Rubies::DEBIAN].select { _1.series < 302 } do |ruby|
    report = report(record_buffers(ruby:, env: { 'MEMPROF_FAULT' => 'wrong-frame-layout' }).pid, '--top', 1000)
    assert_equal 'api', report['recording']['layout']
    assert_equal 5 * 200_041, site(report, BUFFERS, :whole, 'String')['allocated_bytes']
  end

  on_rubies 'the_api_is_not_asked_for_a_line_that_a_jit_may_not_have_saved', Rubies::OLDEST_AND_NEWEST.select(&:yjit?) do |ruby|
    report = report(record_buffers(ruby:, env: { 'MEMPROF_FAULT' => 'wrong-frame-layout' }).pid, '--top', 1000)
    assert_operator site(report, BUFFERS, :whole, 'String')['allocated_bytes'], :<, 200_000
    assert_operator report['objects']['allocated_bytes'], :>, 5 * 200_000
    assert_match(/buffers/, report['warnings'].grep(/used its API/).first)
  end

  on_rubies 'bytes_that_cannot_all_be_counted_are_null', [Rubies::DEBIAN].select { _1.series <= 302 } do |ruby|
    report = report(record_buffers(ruby:, env: { 'MEMPROF_FAULT' => 'no-transient-heap' }).pid)
    assert_nil report['objects'].fetch('allocated_bytes')
    assert_equal(*report['objects'].values_at('vm_allocated', 'allocated'))
  end
end
