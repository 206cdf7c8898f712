require_relative 'integration_test_case'

# For tests of `memprof watch`, which mostly watch tests/targets/watch/worker.rb.
module Watching
  SCRIPT = 'watch/worker.rb'.freeze
  PATH = File.join(IntegrationTestCase::TARGETS, SCRIPT)
  MIB = 1 << 20

  # A running watch. Its events go to a file, so that it never waits for the test to read them.
  Watch = Struct.new(:process, :log) do
    def pid = process.pid
    def events = File.readlines(log, chomp: true)
    def rss = File.read("/proc/#{pid}/status")[/^VmRSS:\s*(\d+)/, 1].to_i * 1024

    # With that of the children that it has waited for.
    def cpu_seconds = File.read("/proc/#{pid}/stat")[/.*\) (.*)/m, 1].split[11, 4].sum(&:to_i) / 100.0

    def stop(signal = :TERM)
      Process.kill(signal, pid)
      process.finish
    end
  end

  def incidents_folder = File.join(folder, 'incidents')

  def start_worker(ruby: Rubies::DEBIAN, through: [])
    start([*through, *ruby.command, PATH], env: { 'RUBYOPT' => '--disable-gems' })
  end

  def start_watch(*arguments, through: [], env: {}, program: IntegrationTestCase::MEMPROF)
    log = File.join(folder, "events-#{@targets.size}")
    command = [*through, program, 'watch', '--dir', incidents_folder, *arguments.map(&:to_s)]
    Watch.new(start(command, ready: false, env: { **memprof_env, **env }, out: log, err: %i[child out]), log)
  end

  # Returns once all of them are attached.
  def watch(*targets, options: [], **rest)
    start_watch(*targets.map(&:pid), *options, **rest).tap { |watch| targets.each { await_watched(watch, _1.pid) } }
  end

  def await_watched(watch, pid) = await_event(watch, /process #{pid} .*is being watched/)

  def await_event(watch, pattern, count: 1, timeout: Target::TIMEOUT)
    deadline = now + timeout
    until (found = watch.events.grep(pattern)).size >= count
      flunk "no event matches #{pattern.inspect}:\n#{watch.events.join("\n")}" if now > deadline
      sleep 0.02
    end
    found.last
  end

  # Each one's incident.json, with its folder as `path`; the oldest first.
  def incidents(reason = '*')
    Dir.glob("#{incidents_folder}/*Z-#{reason}-*/incident.json").sort_by { File.mtime(_1) }
       .map { JSON.load_file(_1).merge('path' => File.dirname(_1)) }
  end

  def await_incident(watch, reason, count: 1, **options)
    await_event(watch, /See .*Z-#{reason}-/, count:, **options)
    incidents(reason).last
  end

  def assert_names_the_leak(incident)
    row = incident.dig('leaks', 'growing', 0)
    assert_equal 'Audit::LOG', row&.fetch('holder'), incident['summary']
    assert_equal [PATH, line_of(SCRIPT, 'leak'), 'observed', 'ImportJob#perform'],
                 row['stores'][0].values_at('app_file', 'app_line', 'evidence', 'entry')
  end
end
