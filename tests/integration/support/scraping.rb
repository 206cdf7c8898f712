require 'net/http'
require_relative 'integration_test_case'
require_relative 'pprof'

# For tests of `memprof watch --listen`. Each watch takes a free port on loopback.
module Scraping
  attr_reader :url

  def watch_log = File.read(File.join(folder, 'watch.log'))

  def start_listening(*arguments, through: [], program: IntegrationTestCase::MEMPROF, listen: '0')
    command = [*through, program, 'watch', '--dir', File.join(folder, 'incidents'), '--listen', listen, *arguments.map(&:to_s)]
    FileUtils.touch(File.join(folder, 'watch.log'))
    watch = start(['sh', '-c', 'exec "$@" >watch.log 2>&1', '-', *command], ready: false, env: memprof_env, chdir: folder)
    @url = wait_until('the watch listens') { watch_log[%r{http://127\.0\.0\.1:\d+}] }
    watch
  end

  def get(path) = Net::HTTP.start('127.0.0.1', URI(url).port, nil, read_timeout: Target::TIMEOUT) { _1.get(path) }

  def get!(path) = get(path).tap { assert_equal '200', _1.code, "#{path}: #{_1.body}" }.body

  def profile(path) = Pprof.new(get!("/debug/pprof/#{path}"))

  # {labels => value}
  def metric(name) = get!('/metrics').force_encoding('UTF-8').scan(/^memprof_#{name}(?:\{(.*)\})? (\S+)$/).to_h { [_1, Float(_2)] }

  # The watch answers only so many requests a second.
  def await_metric(name) = wait_until("memprof_#{name} is as expected") { yield(metric(name)) || !sleep(0.05) }

  def await_watched(count) = await_metric('watched_processes') { _1.values == [count] }

  def skip_without_matrix = ENV['MEMPROF_RUBIES'] || skip('scripts/test --matrix installs Prometheus, Go and systemd')
end
