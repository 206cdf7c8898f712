require 'minitest/autorun'

# Makes sure that a test which did not run is never taken for one that passed. Each skip is printed,
# a file that ran nothing exits with ctest's status for a skip, and CI fails on any skip not listed here.
module Skips
  EXIT_STATUS = 77
  NO_RUBY = 'none of the Rubies under test suits it'.freeze

  # `where` matches "FILE Class#test: message".
  Allowed = Struct.new(:where, :applies, :reason)
  ALLOWED = [
    Allowed.new(%r{\Arubies/ruby18_(counting|heap|tracers)_test\.rb }, !ENV['MEMPROF_RUBY18'],
                'neither Debian nor conda-forge has Ruby 1.8.7'),
    Allowed.new(%r{\Awatch/soak_test\.rb }, true, 'only scripts/soak runs these long forms'),
    Allowed.new(/ BuildsTest#test_a_refusal: /, true, 'only scripts/test-builds compiles the Rubies that are refused'),
    Allowed.new(/: (#{NO_RUBY}|set MEMPROF_REDMINE=1 .*|scripts\/test --matrix installs .*)\z/, !ENV['MEMPROF_RUBIES'],
                'CI runs it with --matrix')
  ].freeze

  # For the test case.
  module Hooks
    def before_teardown
      super
      skip 'it asserts nothing' if failures.empty? && assertions.zero?
    end

    # minitest judges a test by its first failure, so a skip would hide a failure in the teardown.
    def after_teardown
      super
    ensure
      failures.reject! { _1.is_a?(Minitest::Skip) } unless failures.all?(Minitest::Skip)
    end
  end

  class Reporter < Minitest::StatisticsReporter
    def report
      super
      # scripts/test looks for these lines.
      skipped.each do |skip|
        verdict = reason_for(skip) || ('FAILS CI: it is not listed in support/skips.rb' if ci?)
        io.puts "Skipped: #{skip}#{" (#{verdict})" if verdict}"
      end
      # Newer minitest asks no reporter whether an empty run has passed.
      Minitest.after_run { exit(passed? && EXIT_STATUS) } if skips == count
    end

    def passed? = results.all?(&:skipped?) && (!ci? || skipped.all? { reason_for(_1) })

    private

    def ci? = !['', 'false'].include?(ENV.fetch('CI', ''))

    def file = File.expand_path($PROGRAM_NAME).sub(%r{.*/integration/}, '')

    def skipped
      return ["#{file} has no test to run"] if count.zero?

      results.select(&:skipped?).map { "#{file} #{_1.klass}##{_1.name}: #{_1.failure.message}" }
    end

    def reason_for(skip) = ALLOWED.find { _1.applies && _1.where.match?(skip) }&.reason
  end
end

Minitest::Test.prepend(Skips::Hooks)
Minitest.extensions << 'skips'
Minitest.define_singleton_method(:plugin_skips_init) { |options| reporter << Skips::Reporter.new(options[:io], options) }
