# After a report on I18n: each request adds the same files to the load path with +=, so the Array is always a new one.
module Translations
  class << self
    attr_accessor :load_path
  end
  self.load_path = []
end

def switch_locale
  Translations.load_path += %w[en de fr].map { |locale| "/srv/shop/config/locales/#{locale}.yml" } # @cause
end

count = 0
loop do
  switch_locale
  (puts "ready"; $stdout.flush) if (count += 1) == 10
  sleep 0.05
end
