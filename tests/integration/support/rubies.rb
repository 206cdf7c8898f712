# The Rubies under test: Debian's, and with MEMPROF_RUBIES set, all of scripts/install-rubies.
module Rubies
  # `series` is 304 for 3.4. A `bare` one is a miniruby: it has no standard library or headers.
  Ruby = Struct.new(:name, :command, :series, :bare) do
    def yjit? = command.include?('--yjit')

    def library = IO.popen([*command, '--disable-gems', '-e', 'print File.read("/proc/self/maps")'], &:read)[%r{/\S*libruby\S*}]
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

  # The Ruby of another release of Debian, which brings that release's glibc.
  def self.of_release(name)
    program = File.realpath('../../root/usr/bin/ruby', File.realpath(installed(name)))
    Ruby.new(name, [installed(name)], program[/[\d.]+\z/].sub('.', '0').to_i)
  end

  # scripts/test-builds names the builds that are no part of the matrix.
  RELEASES, BUILDS = (ENV['MEMPROF_RUBIES'] ? %w[debian-13 lto-partial musl] | ENV.fetch('MEMPROF_BUILDS', '').split : [])
                     .partition { _1.start_with?('debian-') }
  OTHER_RELEASES = RELEASES.map { of_release(_1) }.freeze
  # Debian's source built in other ways.
  OTHER_BUILDS = BUILDS.map { Ruby.new(_1, [installed(_1)], _1.end_with?('-3.3') ? 303 : DEBIAN.series, true) }.freeze
  ALL = [DEBIAN, *(matrix if ENV['MEMPROF_RUBIES'])].freeze
  # For tests to which a JIT and the place of the debug data make no difference.
  EACH_BUILD = ALL.reject { _1.yjit? || _1.name == 'static-debuglink' }.freeze
  # To save time, these join only the tests that depend most on the version.
  EXTRA = (ENV['MEMPROF_RUBIES'] ? [Ruby.new('conda-2.4', [installed('conda-2.4')], 204), *OTHER_RELEASES] : []).freeze
  # One of each way to hold objects: before and with Ractors, with sized slots, and under a JIT.
  # MEMPROF_EVERY_RUBY makes it all of them, which takes longer than CI may.
  GENERATIONS = ALL.select do |ruby|
    ENV['MEMPROF_EVERY_RUBY'] ? !ruby.bare : %w[debian conda-2.3 conda-2.7 conda-3.2 conda-3.4 conda-4.0-yjit].include?(ruby.name)
  end.freeze
  # For tests that have little to do with the version.
  OLDEST_AND_NEWEST = ALL.select { %w[debian conda-2.3 conda-4.0-yjit].include?(_1.name) }.freeze
end
