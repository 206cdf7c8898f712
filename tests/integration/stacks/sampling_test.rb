require_relative '../support/integration_test_case'

# Estimates from --sample and --stacks are unbiased, and marked as estimates.
class SamplingTest < IntegrationTestCase
  SCRIPT = 'periodic.rb'.freeze

  def record(command, *options, ruby: Rubies::DEBIAN)
    target = start_ruby(SCRIPT, ruby:)
    memprof!('attach', target.pid, *options)
    target.ask(command)
    target.pid
  end

  # k samples vary by at most √k, and seven times that happens by chance less than once in 10^10.
  def assert_estimate(expected, estimate, interval)
    assert_in_delta expected, estimate, 7 * Math.sqrt(expected * interval)
    assert_equal 0, estimate % interval
  end

  [[2, 2], [16, 16], [16, 4], [100, 100], [100, 2]].each do |interval, period|
    define_method("test_one_in_#{interval}_of_a_period_of_#{period}") do
      rounds = 400 * interval
      profile = report(record("cycle #{period} #{rounds}", '--sample', interval))
      assert_equal [true, interval], [profile['estimated'], profile['recording']['sample']]
      rare = site(profile, SCRIPT, 'rare', 'Rare')
      common = site(profile, SCRIPT, 'common', 'Common')
      assert_estimate rounds, rare['allocated'], interval
      assert_estimate rounds * (period - 1), common['allocated'], interval
      assert_equal [rare['allocated'], 0], [rare['retained'], common['retained']]
    end
  end

  on_rubies 'a_slot_that_an_unsampled_object_takes_is_not_counted', Rubies::OLDEST_AND_NEWEST do |ruby|
    assert_taken_over report(record('take_over 50000', '--sample', 10, ruby:)), 10
  end

  on_rubies 'a_sparse_shadow_follows_reused_slots_new_code_and_moves' do |ruby|
    target = start_ruby(SCRIPT, ruby:)
    memprof!('attach', target.pid, '--sample', 40)
    ['take_over 50000', 'generations 30 4000', 'cycle 3 10000', 'compact', 'cycle 3 10000'].each { target.ask(_1) }
    profile = report(target.pid)
    assert_taken_over profile, 40
    rare = site(profile, SCRIPT, 'rare', 'Rare')
    assert_equal rare['allocated'], rare['retained']
    brief = profile['sites'].select { _1['class'].start_with?('Brief') }
    assert_equal (0...30).map { ["Brief#{_1}", "brief#{_1}.rb"] }.sort, brief.map { _1.values_at('class', 'file') }.sort
    brief.each { assert_estimate 4000, _1['allocated'], 40 }
    assert_nil profile['warnings']
  end

  def assert_taken_over(profile, interval)
    doomed = site(profile, SCRIPT, 'doomed', 'Doomed')
    heir = site(profile, SCRIPT, 'heir', 'Heir')
    [doomed, heir].each { assert_estimate 50_000, _1['allocated'], interval }
    assert_equal [0, heir['allocated']], [doomed['retained'], heir['retained']]
  end

  on_rubies 'a_snapshot_finds_the_samples_of_a_sparse_shadow', Rubies::OLDEST_AND_NEWEST | [Rubies::DEBIAN] do |ruby|
    rare = site(report(record('cycle 3 20000', '--sample', 40, ruby:), '--gc'), SCRIPT, 'rare', 'Rare')
    assert_estimate 20_000, rare['retained'], 40
    assert_equal rare['allocated'], rare['retained']
  end

  def test_the_default_takes_fewer_stacks_as_it_goes_on
    pid = record('cycle 4 1000000')
    rare = report(pid, '--by', 'stack')['stacks'].find { _1['class'] == 'Rare' }
    assert_in_delta 1_000_000, rare['allocated'], 7 * Math.sqrt(1_000_000 * 1024)
    assert_equal rare['allocated'], rare['retained']
    assert_includes memprof!('report', pid, '--by', 'app').out, '1 allocation in 256, and later 1 in 1,024.'
  end

  def test_every_sample_has_a_stack
    pid = record('cycle 4 10000', '--sample', 10)
    assert_equal report(pid)['objects']['allocated'], report(pid, '--by', 'stack')['stacks'].sum { _1['allocated'] }
    assert_match(/ ~[\d,]+ +~0 B .* Common /, memprof!('report', pid).out)
  end

  { 256 => %w[--stacks 256], 8 => %w[--stacks 8] }.each do |interval, options|
    define_method("test_one_stack_in_#{interval}_beside_exact_sites") do
      rounds = 400 * interval
      pid = record("cycle 8 #{rounds}", *options)
      exact = report(pid)
      assert_equal [nil, interval], [exact['estimated'], exact['recording']['stacks']]
      assert_equal [rounds, rounds], site(exact, SCRIPT, 'rare', 'Rare').values_at('allocated', 'retained')

      by_stack, by_app = %w[stack app].map { report(pid, '--by', _1) }
      assert_equal [true, true], [by_stack['estimated'], by_app['estimated']]
      rare = by_stack['stacks'].find { _1['class'] == 'Rare' }
      assert_estimate rounds, rare['allocated'], interval
      assert_equal [rare['allocated']] * 2, site(by_app, SCRIPT, 'rare', 'Rare').values_at('allocated', 'retained')
      assert_match(/ ~[\d,]+ +~[\d.]+ [KM]iB .* Rare\n +Class#new /, memprof!('report', pid, '--by', 'stack').out)
    end
  end

  def test_stacks_off
    pid = record('cycle 2 1000', '--stacks', 'off')
    assert_equal 1000, site(report(pid), SCRIPT, 'rare', 'Rare')['allocated']
    %w[stack app].each do |grouping|
      result = memprof('report', pid, '--by', grouping)
      assert_equal [1, ''], [result.status.exitstatus, result.out]
      assert_match(/--stacks/, result.err)
    end
  end
end
