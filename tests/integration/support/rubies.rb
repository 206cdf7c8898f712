# The Rubies under test: Debian's, and with MEMPROF_RUBIES set, all of scripts/install-rubies.
module Rubies
  # `series` is 304 for 3.4. A `bare` one is a miniruby: it has no standard library or headers.
  Ruby = Struct.new(:name, :command, :series, :bare) do
    def yjit? = command.include?('--yjit')
  end

  DEBIAN = Ruby.new('debian', ['/usr/bin/ruby'], RUBY_VERSION.split('.').then { _1[0].to_i * 100 + _1[1].to_i })
  CONDA = %w[2.3 2.5 2.6 2.7 3.1 3.2 3.3 3.4 4.0].freeze
  NEWEST_NAME = "conda-#{CONDA.last}".freeze
  WITH_YJIT = %w[3.1 3.3 3.4 4.0].freeze

  def self.installed(name)
    path = File.join(ENV.fetch('MEMPROF_RUBIES'), name, 'bin/ruby')
    File.executable?(path) ? path : raise("#{path} is missing; run scripts/install-rubies")
  end

  def self.matrix
    conda = CONDA.flat_map do |version|
      plain = Ruby.new("conda-#{version}", [installed("conda-#{version}")], version.sub('.', '0').to_i)
      jit = Ruby.new("#{plain.name}-yjit", [*plain.command, '--yjit', '--yjit-call-threshold=2'], plain.series)
      WITH_YJIT.include?(version) ? [plain, jit] : [plain]
    end
    conda + %w[static static-debuglink].map { Ruby.new(_1, [installed(_1)], DEBIAN.series, true) }
  end

  # Debian's source built in other ways. scripts/test-builds names those beyond musl.
  def self.other_builds
    ['musl', *ENV.fetch('MEMPROF_BUILDS', '').split].uniq.map { Ruby.new(_1, [installed(_1)], DEBIAN.series, true) }
  end

  OTHER_BUILDS = (ENV['MEMPROF_RUBIES'] ? other_builds : []).freeze
  ALL = [DEBIAN, *(matrix if ENV['MEMPROF_RUBIES'])].freeze
  # For tests to which a JIT and the place of the debug data make no difference.
  EACH_BUILD = ALL.reject { _1.yjit? || _1.name == 'static-debuglink' }.freeze
  # For tests that have little to do with the version.
  OLDEST_AND_NEWEST = ALL.select { %w[debian conda-2.3 conda-4.0-yjit].include?(_1.name) }.freeze
end
