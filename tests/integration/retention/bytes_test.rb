require_relative '../support/integration_test_case'

# The bytes and the ages that a count reads from outside, and that the agent reads at exit.
class RetainedBytesTest < IntegrationTestCase
  SIZES = 'retention/sizes.rb'.freeze
  SURVIVORS = 'retention/survivors.rb'.freeze
  SIZED_CLASSES = /\A(\(hidden )?(String|Array|Hash|Narrow|Wide|Plain|Grown|Tangled|Integer|Bignum)\)?\z/

  def bytes_by_line(profile)
    sites = profile['sites'].select { _1['file'].end_with?(SIZES) && _1['class'].match?(SIZED_CLASSES) }
    sites.group_by { _1['line'] }.transform_values { |rows| rows.sum { _1['retained_bytes'] } }
  end

  def assert_close(expected, actual, what)
    wrong = expected.reject { |line, bytes| (actual.fetch(line, 0) - bytes).abs <= bytes * 0.02 }
    assert_empty wrong.to_h { |line, bytes| [line, "#{actual[line]} for #{bytes}"] }, what
  end

  on_rubies('bytes_by_line_are_those_of_memsize_of', Rubies::EACH_BUILD) do |ruby|
    target = start_ruby(SIZES, ruby:)
    memprof!('attach', target.pid)
    own = target.ask.split.to_h { _1.split('=').map(&:to_i) }
    counted = bytes_by_line(report(target.pid, '--top', 1000))

    # A snapshot asks Ruby too, and also about the hidden objects that hold a shared buffer.
    source = File.readlines(File.join(TARGETS, SIZES))
    asked = bytes_by_line(report(target.pid, '--gc', '--top', 1000)).select { |line, _| source[line - 1].include?('__LINE__') }
    assert_equal source.grep(/__LINE__/).size, asked.size
    # Ruby 2.3 takes the number of an Array's sharers for its capacity.
    asked.reject! { |line, _| source[line - 1].match?(/Array.*(dup|shift)/) } if ruby.series == 203
    assert_close asked, counted, 'a count and a snapshot'
    assert_close own.reject { |line, _| source[line - 1].match?(/dup|shift|\.\.-1/) }, counted, 'a count and memsize_of'

    target.finish
    assert_close asked, bytes_by_line(report(target.pid, '--top', 1000)), 'the count at exit and a snapshot'
  end

  def survivors(profile, mark, class_name) = site(profile, SURVIVORS, mark, class_name).values_at('survivors', 'retained')

  def assert_only_the_leak_survives(profile)
    assert_equal [3000, 4000], survivors(profile, 'leaked', 'Leaked')
    assert_in_delta 3000, survivors(profile, 'unprotected', 'File').first, 100
    assert_in_delta 0, survivors(profile, 'dropped', 'Dropped').first, 10
    assert_in_delta 0, survivors(profile, 'unprotected_garbage', 'File').first, 10
    assert_operator survivors(profile, 'dropped', 'Dropped').last, :>=, 10_000
    assert_equal 3000 * 40, site(profile, SURVIVORS, 'leaked', 'Leaked')['survivor_bytes']
  end

  on_rubies('one_collection_tells_a_leak_from_garbage', Rubies::GENERATIONS) do |ruby|
    target = start_ruby(SURVIVORS, ruby:)
    memprof!('attach', target.pid)
    %w[work work work collect work].each { target.ask(_1) }
    assert_only_the_leak_survives report(target.pid)
    assert_equal [4000, 4000], survivors(report(target.pid, '--gc'), 'leaked', 'Leaked')

    target.ask('keep briefly')
    survived, retained = survivors(report(target.pid), 'unswept', 'Dropped')
    assert_operator retained, :>, 10_000 unless ruby.series == 206 # It sweeps at once.
    assert_in_delta 0, survived, 10
  end

  on_rubies('the_count_at_exit_has_survivors', Rubies::OLDEST_AND_NEWEST) do |ruby|
    target = start_ruby(SURVIVORS, ruby:)
    memprof!('attach', target.pid)
    %w[work work work collect work].each { target.ask(_1) }
    target.finish
    assert_only_the_leak_survives report(target.pid)
  end

  def test_a_ruby_whose_objects_are_not_known_has_no_bytes_or_survivors
    target = start_ruby(SURVIVORS)
    memprof!('attach', target.pid, env: { 'MEMPROF_FAULT' => 'unknown-objects' })
    target.ask('work')
    row = site(report(target.pid), SURVIVORS, 'leaked', 'Leaked')
    assert_equal [1000, nil, nil, nil], row.values_at('retained', 'retained_bytes', 'survivors', 'survivor_bytes')
  end
end
